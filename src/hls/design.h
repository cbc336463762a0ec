// A model as kernels joined by streams. project/library/stream.h describes a stream's words.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/arithmetic.h"
#include "graph/op.h"
#include "ridgeline/hls.h"

namespace ridgeline::hls {

class Head;

inline constexpr int64_t kMaxWordBytes = 64;

struct Stream {
  int64_t word_bits() const { return 8 * static_cast<int64_t>(SizeOf(type)) * lanes; }
  int64_t pixel_words() const { return CeilDivide(channels, lanes); }

  DataType type;
  int64_t pixels;
  int64_t channels;
  int64_t lanes = 1;
  int64_t held_pixels = 2;  // What its FIFO must have room for.
  int64_t depth = 0;        // Of its FIFO, in words.
};

// What an operand's value depends on.
enum class Spread : uint8_t { kNothing, kChannel, kPixel, kBoth };

struct Port {
  size_t stream;
  Spread spread = Spread::kBoth;
};

struct Operand {
  enum class Kind : uint8_t { kPrevious, kPort, kConstant };

  Kind kind = Kind::kPrevious;
  size_t port = 0;
  Tensor constant;  // [pixels or 1, channels or 1].
};

// Elementwise work on a head's results: an Elementwise, Rescale, Lookup or Algebra.
struct Step {
  std::shared_ptr<const Op> op;
  // A Rescale's are x, the four columns of its parameters, and perhaps `other`. A Lookup's second
  // is its table.
  std::vector<Operand> operands;
  DataType type;
};

// The channels that a kernel reads, and those that it finishes, in one cycle.
struct Lanes {
  int64_t in = 1;
  int64_t out = 1;
};

struct Kernel {
  std::string name;
  std::string layer;
  std::shared_ptr<const Head> head;
  std::vector<Port> inputs;  // The head's, then the tail's.
  std::vector<size_t> outputs;
  std::vector<Step> tail;
  Lanes lanes;
  bool loads_weights = false;  // Into UltraRAM, which a bitstream cannot fill.
};

// An input or an output of the model.
struct Edge {
  std::string name;
  Shape shape;
  std::string kernel;
  size_t stream;
  bool channels_first;
};

struct Design {
  std::vector<Stream> streams;  // Each has one writer and one reader.
  std::vector<Kernel> kernels;  // Writers come before readers.
  std::vector<Edge> inputs;
  std::vector<Edge> outputs;
};

}  // namespace ridgeline::hls
