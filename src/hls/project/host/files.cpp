// Tensors as text: one number a line.
#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <limits>
#include <stdexcept>

#include "design.h"

namespace host {
namespace {

// Calls work(T()) with the C++ type.
template <class Work>
void WithType(Type type, Work work) {
  if (type == kFloat) work(0.0F);
  if (type == kUint8 || type == kBool) work(uint8_t{});
  if (type == kInt8) work(int8_t{});
  if (type == kUint16) work(uint16_t{});
  if (type == kInt16) work(int16_t{});
  if (type == kInt32) work(int32_t{});
  if (type == kInt64) work(int64_t{});
}

std::vector<double> ReadNumbers(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path + ": " + std::strerror(errno));
  std::vector<double> numbers;
  std::string line;
  for (size_t row = 1; std::getline(file, line); ++row) {
    const std::string where = path + ", line " + std::to_string(row);
    if (row == 1 && line.compare(0, 3, "\xEF\xBB\xBF") == 0) line.erase(0, 3);
    const size_t comma = line.find(',');
    if (comma != std::string::npos && comma == line.rfind(',') &&
        line.find('.') == std::string::npos &&
        std::isdigit(static_cast<unsigned char>(line[comma + 1])) != 0) {
      throw std::runtime_error(where + ": its comma may be a decimal one; write a point");
    }
    std::replace(line.begin(), line.end(), ',', ' ');
    char* end = nullptr;
    for (const char* next = line.c_str(); *(next += std::strspn(next, " \t\r")) != 0; next = end) {
      numbers.push_back(std::strtod(next, &end));
      if (end == next || (*end != 0 && std::strchr(" \t\r", *end) == nullptr)) {
        throw std::runtime_error(where + ": that is not a number");
      }
    }
  }
  return numbers;
}

template <class T>
T Converted(double number) {
  using Limits = std::numeric_limits<T>;
  if (Limits::is_integer && !(number == std::floor(number) && number >= Limits::lowest() &&
                              number < std::ldexp(1, Limits::digits))) {
    throw std::runtime_error(std::to_string(number) + " does not fit an input of integers");
  }
  return static_cast<T>(number);
}

void RunText(const std::string& input, const std::string& output, const Runner& runner) {
  const Design& design = TheDesign();
  const std::vector<double> numbers = ReadNumbers(input);
  size_t sample = 0;
  for (const Port& port : design.inputs) sample += port.pixels * port.channels;
  if (numbers.empty() || numbers.size() % sample != 0) {
    throw std::runtime_error(input + " has " + std::to_string(numbers.size()) +
                             " numbers, but each sample takes " + std::to_string(sample));
  }
  const size_t count = numbers.size() / sample;
  std::map<const Port*, std::vector<char>> tensors;
  const auto tensor_for = [&](const Port& port) {
    tensors[&port].resize(count * port.pixels * port.channels * port.element_bytes);
    return tensors[&port].data();
  };
  std::vector<const void*> inputs;
  const double* next = numbers.data();
  for (const Port& port : design.inputs) {
    WithType(port.type, [&](auto element) {
      auto* values = reinterpret_cast<decltype(element)*>(tensor_for(port));
      const double* end = next + count * port.pixels * port.channels;
      std::transform(next, end, values, Converted<decltype(element)>);
      inputs.push_back(values);
      next = end;
    });
  }
  std::vector<void*> outputs(design.outputs.size());
  std::transform(design.outputs.begin(), design.outputs.end(), outputs.begin(), tensor_for);
  RunTensors(static_cast<int>(count), inputs, outputs, runner);

  const std::string draft = output.rfind("/dev/", 0) == 0 ? output : output + ".draft";
  std::ofstream file(draft);
  file.precision(9);
  for (const Port& port : design.outputs) {
    WithType(port.type, [&](auto element) {
      const auto* values = reinterpret_cast<decltype(element)*>(tensors[&port].data());
      for (size_t i = 0; i < count * port.pixels * port.channels; ++i) file << +values[i] << '\n';
    });
  }
  file.close();
  if (!file || (draft != output && std::rename(draft.c_str(), output.c_str()) != 0)) {
    const std::string cause = std::strerror(errno);
    if (draft != output) std::remove(draft.c_str());
    throw std::runtime_error("cannot write " + output + ": " + cause);
  }
}

}  // namespace

int RunFiles(const std::string& input, const std::string& output, const Runner& runner) {
  try {
    RunText(input, output, runner);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

}  // namespace host
