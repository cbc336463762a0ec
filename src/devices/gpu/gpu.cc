#include "devices/gpu/gpu.h"

#include <algorithm>
#include <cstring>

#include "base/check.h"
#include "devices/gpu/program_cache.h"

namespace ridgeline::gpu {
namespace {

constexpr size_t kStagingBytes = size_t{2} << 20;

}  // namespace

Program Gpu::ProgramFor(const std::string& source) {
  const std::lock_guard lock(programs_mutex_);
  if (const auto found = programs_.find(source); found != programs_.end()) return found->second;
  const ProgramFile file(traits_.compiler, source);
  std::optional<std::string> binary = file.Read();
  if (!binary) file.Write(binary.emplace(Build(source)));
  return programs_[source] = Load(*binary);
}

Gpu::Mark Gpu::NewMark() {
  return {Record(), [this](Event event) { Destroy(event); }};
}

Gpu::Staging& Gpu::NextStaging() {
  Staging& staging = staging_[next_staging_++ % staging_.size()];
  if (staging.memory == nullptr) staging.memory = AllocatePinned(kStagingBytes);
  if (const Mark done = std::move(staging.done)) Wait(done.get());
  return staging;
}

void Gpu::Upload(const std::byte* host, std::byte* device, size_t bytes) {
  const std::lock_guard lock(staging_mutex_);
  for (size_t start = 0; start < bytes; start += kStagingBytes) {
    const size_t size = std::min(kStagingBytes, bytes - start);
    Staging& staging = NextStaging();
    std::memcpy(staging.memory, host + start, size);
    QueueUpload(staging.memory, device + start, size);
    staging.done = NewMark();
  }
}

// Each piece leaves its staging while the next one arrives.
void Gpu::Download(const std::byte* device, std::byte* host, size_t bytes) {
  const std::lock_guard lock(staging_mutex_);
  const auto size_at = [&](size_t start) { return std::min(kStagingBytes, bytes - start); };
  const auto request = [&](size_t start) -> Staging* {
    if (start >= bytes) return nullptr;
    Staging& staging = NextStaging();
    QueueDownload(device + start, staging.memory, size_at(start));
    staging.done = NewMark();
    return &staging;
  };
  Staging* next = request(0);
  for (size_t start = 0; start < bytes; start += kStagingBytes) {
    const Staging* staging = std::exchange(next, request(start + kStagingBytes));
    Wait(staging->done.get());
    std::memcpy(host + start, staging->memory, size_at(start));
  }
}

std::vector<double> Gpu::Time(Steps steps) {
  std::vector<Mark> marks = {NewMark()};
  steps([&] { marks.push_back(NewMark()); });
  Wait(marks.back().get());
  std::vector<double> seconds;
  for (size_t i = 1; i < marks.size(); ++i) {
    seconds.push_back(SecondsBetween(marks[i - 1].get(), marks[i].get()));
  }
  return seconds;
}

}  // namespace ridgeline::gpu
