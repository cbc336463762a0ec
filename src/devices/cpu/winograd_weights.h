// The weights of a Winograd convolution, and their products with transformed tiles.
//
// Transformed 3 x 3 weights are four times as large as the file's, and a layer with few tiles
// spends its time reading them. Compact weights are transformed along one axis (mixed) or not at
// all. The product finishes the transform in registers, where it makes a whole row of positions
// from three taps and uses each for a small group of tiles.
//
// In fixed point the transforms stay in f32. Each position is a product of its own, so each tile
// has a scale at each position.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "devices/cpu/machine.h"
#include "devices/cpu/winograd_tiles.h"

namespace ridgeline::cpu {

enum class WeightForm : uint8_t { kTransformed, kMixed, kTaps, kFixedPoint };

// The bytes that one filter has for each step of the depth.
int64_t WeightBytes(WeightForm form, const TileScheme& scheme);

class WinogradWeights {
 public:
  // Room for the transformed values of a block.
  struct Buffer {
    PositionLayout layout;
    int64_t size;
    std::vector<int64_t> run_offsets;  // Of an input that is read as rows: [position][run].
  };

  // A block of tiles and one panel of the filters.
  struct Product {
    std::span<const TilePlace> tiles;
    const Buffer& input_buffer;
    float* inputs;  // The weights may keep in the buffer what they derive from its values.
    bool fresh;     // Whether this is the first product of these inputs.
    int64_t column;
    int64_t width;  // Whole vectors.
    const PositionLayout& products_layout;
    float* products;
    PrefetchQueue& upcoming;  // All of it is issued, a little at a time.
  };

  // Returns null if the weights do not suit the form.
  static std::unique_ptr<WinogradWeights> Make(const Machine& machine, const Tensor& weights,
                                               const TileScheme& scheme, WeightForm form);
  virtual ~WinogradWeights() = default;

  virtual Buffer InputBuffer(int64_t tiles) const;
  Buffer ProductBuffer(int64_t tiles) const { return MatrixBuffer(tiles, panel_columns); }
  virtual void Multiply(const Product& product) const = 0;

  const TileScheme scheme;
  const WeightForm form;
  const int64_t depth;
  const int64_t filters;
  const int64_t bytes;
  const int64_t panel_columns;
  const int64_t tile_multiple;  // Blocks are best a multiple of this.

 protected:
  WinogradWeights(const Machine& machine, const Tensor& weights, const TileScheme& scheme,
                  WeightForm form);

  const Machine& machine_;

 private:
  // [position][tile][width].
  Buffer MatrixBuffer(int64_t tiles, int64_t width) const;
};

}  // namespace ridgeline::cpu
