#include "queue/runner.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>

#include "queue/request_pool.h"
#include "runtime/buffers.h"
#include "runtime/interruption.h"

namespace ridgeline::queue {
namespace {

constexpr size_t kMostRowLimits = 4096;

uint64_t Now() { return ToNanoseconds(std::chrono::steady_clock::now()); }

bool IsLate(const Request& request, uint64_t now) {
  return request.deadline_ns != 0 && request.deadline_ns < now;
}

bool IsAligned(const RidgelineBuffer& buffer, DataType type) {
  return (reinterpret_cast<uintptr_t>(buffer.data) & (SizeOf(type) - 1)) == 0;
}

bool Overlap(const RidgelineBuffer& a, const RidgelineBuffer& b) {
  const auto first = reinterpret_cast<uintptr_t>(a.data);
  const auto second = reinterpret_cast<uintptr_t>(b.data);
  return first < second + b.bytes && second < first + a.bytes;
}

bool Allocates(const Request& request) { return (request.flags & RIDGELINE_ALLOCATE_OUTPUTS) != 0; }

void Copy(const void* from, std::span<std::byte> to) {
  if (!to.empty() && from != to.data()) std::memcpy(to.data(), from, to.size());
}

std::span<std::byte> PartOf(std::span<std::byte> whole, int64_t first, int64_t rows,
                            int64_t total) {
  if (total == 0) return whole;
  const size_t row = whole.size() / total;
  return whole.subspan(first * row, rows * row);
}

}  // namespace

Runner::Runner(const Context& context, const Residence& residence)
    : info_(context.loaded.model.info),
      context_(context),
      residence_(residence),
      executor_(context.loaded, residence.scratch),
      shapes_(info_.inputs.size()),
      row_bytes_(info_.inputs.size()),
      inputs_(info_.inputs.size()) {
  for (const TensorInfo& input : info_.inputs) input_checks_.emplace_back(info_, input, false);
  for (const TensorInfo& output : info_.outputs) output_checks_.emplace_back(info_, output, true);
}

void Runner::WarmUp(const std::vector<Shape>& shapes, bool runs) {
  const std::lock_guard lock(residence_);
  runs ? executor_.Rehearse(shapes, true) : executor_.Bind(shapes);
}

size_t Runner::Serve(std::span<Request*> window) noexcept {
  const uint64_t start = Now();
  const std::lock_guard lock(residence_);
  failures_ = 0;
  members_.assign(1, {window.data(), 0});
  try {
    if (Join(window, start)) {
      RunTogether(start);
    } else {
      RunAlone(*window.front(), start);
    }
  } catch (const std::exception&) {
    // Alone, only the bad ones fail.
    for (const Member& member : members_) RunAlone(**member.place, Now());
  }
  for (const Member& member : members_) *member.place = nullptr;
  executor_.Clear();
  return failures_;
}

void Runner::Admit(const Request& request) {
  RIDGELINE_REQUIRE(
      request.input_count >= shapes_.size() && request.output_count >= info_.outputs.size(),
      "the model has {} inputs and {} outputs, and the request only {} and {}", shapes_.size(),
      info_.outputs.size(), request.input_count, request.output_count);
  for (size_t i = 0; i < shapes_.size(); ++i)
    runtime::ReadShape(info_.inputs[i], request.inputs[i], request.batch, shapes_[i]);
  const auto differ = [](const Shape& a, const Shape& b) {
    return !a.empty() && !b.empty() && a[0] != b[0];
  };
  RIDGELINE_REQUIRE(
      !context_.is_opened || std::ranges::adjacent_find(shapes_, differ) == shapes_.end(),
      "the inputs must all have the same number of rows");
}

// 0 unless each of its inputs has as many rows as the others, all like those of `shapes_`.
int64_t Runner::RowsIfAlike(const Request& request) const {
  if (request.input_count < shapes_.size() || request.output_count < info_.outputs.size()) return 0;
  const Request& first = **members_.front().place;
  int64_t rows = 0;
  for (size_t i = 0; i < shapes_.size(); ++i) {
    const RidgelineBuffer& input = request.inputs[i];
    const Shape& shape = shapes_[i];
    const bool is_alike = input.shape == nullptr
                              ? first.inputs[i].shape == nullptr
                              : input.rank == std::ssize(shape) &&
                                    std::equal(shape.begin() + 1, shape.end(), input.shape + 1);
    if (!is_alike) return 0;
    const int64_t own = input.shape != nullptr ? input.shape[0] : request.batch;
    if (own <= 0 || own > context_.max_rows || (i > 0 && own != rows) || input.data == nullptr ||
        input.bytes != own * row_bytes_[i]) {
      return 0;
    }
    rows = own;
  }
  return rows;
}

// Adds to `members_` as many as fit the scratch. If there are any, binds for them all.
bool Runner::Join(std::span<Request*> window, uint64_t now) {
  const Request& first = *window.front();
  if (context_.max_rows == 1 || window.size() == 1 || IsLate(first, now)) return false;
  Admit(first);
  size_t key = 0;
  for (size_t i = 0; i < shapes_.size(); ++i) {
    if (shapes_[i].empty() || shapes_[i][0] == 0) return false;
    key += row_bytes_[i] = first.inputs[i].bytes / shapes_[i][0];
  }
  if (row_limits_.size() == kMostRowLimits) row_limits_.clear();
  int64_t& limit = row_limits_.try_emplace(key, context_.max_rows).first->second;
  int64_t rows = members_.front().rows = RowsIfAlike(first);
  for (size_t i = 1; i < window.size() && rows > 0 && rows < limit; ++i) {
    const Request* other = window[i];
    if (other == nullptr || other->model != first.model || IsLate(*other, now)) continue;
    const int64_t more = RowsIfAlike(*other);
    if (more == 0 || rows + more > limit) continue;
    members_.push_back({&window[i], more});
    rows += more;
  }
  while (members_.size() > 1) {
    for (Shape& shape : shapes_) shape[0] = rows;
    const size_t bytes = executor_.Bind(shapes_);
    if (bytes <= residence_.scratch.size()) return true;
    limit = static_cast<int64_t>(rows * residence_.scratch.size() / bytes);
    for (; members_.size() > 1 && rows > limit; members_.pop_back()) rows -= members_.back().rows;
  }
  return false;
}

Runner::Results Runner::Execute(Executor::Placer place) {
  const uint64_t before = Now();
  const Results results = executor_.Run(inputs_, place);
  sample_ = {.spilled = executor_.spilled(), .hardware_ns = Now() - before};
  return results;
}

// Its own buffers are used in place, where they can be.
void Runner::RunAlone(Request& request, uint64_t start) {
  if (request.deadline_ns != 0 && IsLate(request, Now()))
    return Fail(request, -ETIMEDOUT, "its deadline passed before it could start");
  const auto place = [&](size_t output, Executor::Result& result) {
    const RidgelineBuffer& buffer = request.outputs[output];
    const auto overlaps = [&](const RidgelineBuffer& other) { return Overlap(buffer, other); };
    const size_t bytes = result.bytes.size();
    if (Allocates(request)) {
      const std::shared_ptr<std::byte> block = context_.loaded.results.Allocate(bytes);
      result = {result.shape, {block.get(), bytes}, block};
    } else if (buffer.bytes >= bytes && IsAligned(buffer, info_.outputs[output].type) &&
               std::none_of(request.inputs, request.inputs + inputs_.size(), overlaps)) {
      result.bytes = {static_cast<std::byte*>(buffer.data), bytes};
    }
  };
  std::optional<runtime::Interruption> interruption;
  if (request.deadline_ns != 0 && request.deadline_ns <= INT64_MAX) {
    interruption.emplace(runtime::Interruption::Time(std::chrono::nanoseconds(request.deadline_ns)),
                         nullptr);
  }
  try {
    Admit(request);
    executor_.Bind(shapes_);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const RidgelineBuffer& input = request.inputs[i];
      inputs_[i] = {IsAligned(input, info_.inputs[i].type) ? static_cast<std::byte*>(input.data)
                                                           : executor_.Claim(input.bytes),
                    input.bytes};
      Copy(input.data, inputs_[i]);
    }
    Deliver(request, Execute(place), 0, 0, 0, /*checks=*/true);
    Record(1, start);
  } catch (const std::exception&) {
    Fail(request);
  }
}

void Runner::RunTogether(uint64_t start) {
  const int64_t total = shapes_[0][0];
  for (size_t i = 0; i < inputs_.size(); ++i) {
    inputs_[i] = {executor_.Claim(total * row_bytes_[i]), total * row_bytes_[i]};
    std::byte* next = inputs_[i].data();
    for (const Member& member : members_) {
      const RidgelineBuffer& input = (*member.place)->inputs[i];
      Copy(input.data, {std::exchange(next, next + input.bytes), input.bytes});
    }
  }
  const Results results = Execute([](size_t /*output*/, Executor::Result& /*result*/) {});
  const bool checks = ProblemIn(results, 0, 0, 0) != nullptr;
  int64_t first = 0;
  for (const Member& member : members_) {
    try {
      Deliver(**member.place, results, first, member.rows, total, checks);
    } catch (const std::exception&) {
      Fail(**member.place);
    }
    first += member.rows;
  }
  Record(members_.size(), start);
}

const std::string* Runner::ProblemIn(Results results, int64_t first, int64_t rows,
                                     int64_t total) const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (const auto* problem = input_checks_[i].Problem(PartOf(inputs_[i], first, rows, total)))
      return problem;
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (const auto* problem =
            output_checks_[i].Problem(PartOf(results[i].bytes, first, rows, total)))
      return problem;
  }
  return nullptr;
}

void Runner::Deliver(Request& request, Results results, int64_t first, int64_t rows, int64_t total,
                     bool checks) {
  // Before an output can overwrite an input.
  const std::string* problem = checks ? ProblemIn(results, first, rows, total) : nullptr;
  if (Allocates(request)) StoreOf(request).outputs.resize(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const Executor::Result& result = results[i];
    const std::span<std::byte> part = PartOf(result.bytes, first, rows, total);
    RidgelineBuffer& buffer = request.outputs[i];
    if (Allocates(request)) {
      const auto block =
          result.owner != nullptr ? nullptr : context_.loaded.results.Allocate(part.size());
      StoreOf(request).outputs[i] = block != nullptr ? block : result.owner;
      buffer.data = block != nullptr ? block.get() : part.data();
      buffer.bytes = part.size();
    }
    const int64_t length = total > 0 ? result.shape->front() / total * rows : -1;
    runtime::DescribeResult(info_.outputs[i], *result.shape, length, part.size(), buffer);
    Copy(part.data(), {static_cast<std::byte*>(buffer.data), part.size()});
  }
  if (problem == nullptr) {
    if (request.status != 0 || *request.error != '\0') SetStatus(request, 0, {});
  } else if (context_.options.only_warn) {
    SetStatus(request, RIDGELINE_WARNING, *problem);
    context_.options.log(Component::kQueue, Level::kWarning, "model {}: {}", request.model,
                         *problem);
    ++sample_.warnings;
  } else {
    Fail(request, -ERANGE, *problem);
  }
}

void Runner::Record(size_t requests, uint64_t start) {
  sample_.requests = requests;
  sample_.firmware_ns = Now() - start - sample_.hardware_ns;
  context_.statistics.Add(sample_);
  context_.options.log(Component::kQueue, Level::kDebug, "ran {} requests in {} ns{}", requests,
                       sample_.hardware_ns, sample_.spilled ? ", beyond their scratch" : "");
}

void Runner::Fail(Request& request) {
  try {
    throw;
  } catch (const std::exception& error) {
    Fail(request, runtime::CurrentErrorCode(), error.what());
  }
}

void Runner::Fail(Request& request, int status, std::string_view message) {
  SetStatus(request, status, message);
  context_.options.log(Component::kQueue, Level::kError, "model {}: {}", request.model, message);
  context_.statistics.AddError();
  ++failures_;
}

}  // namespace ridgeline::queue
