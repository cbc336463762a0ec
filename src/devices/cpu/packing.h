#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include <string_view>

#include "devices/cpu/balance.h"
#include "devices/cpu/fixed_point.h"
#include "devices/cpu/machine.h"

namespace ridgeline::cpu {

// A constant right-hand operand.
struct PackedWeights {
  // What a kernel's name calls this form, where `plain` is its word for a plain one.
  std::string_view FormName(std::string_view plain) const {
    return fixed ? "i16" : balance ? "paired" : plain;
  }

  std::shared_ptr<const float> data;
  std::shared_ptr<const Balance> balance;     // Null unless `data` is balanced.
  std::shared_ptr<const FixedWeights> fixed;  // Null unless `data` is its words.
  std::optional<CodedForm> coded;             // Absent unless `data` is in that form.
  bool narrow = false;  // Whether `data` is [columns][depth], for Simd::multiply_narrow.
};

// Rearranges right-hand operands for the contraction.
//
// A packed matrix is a series of panels, each Simd::panel_columns wide and holding its rows one
// after another. The last panel is only as many whole vectors wide as it needs. Its spare lanes
// are left uninitialised: they only reach results that are never stored.
class Packer {
 public:
  // `source` is [matrix axes..., depth axes..., columns], with any strides and alignment.
  Packer(const Machine& machine, const Layout& source, size_t depth_axes);

  // Floats in all the packed matrices.
  int64_t size() const { return size_; }

  void Pack(const void* source, float* packed) const;

 private:
  const Machine& machine_;

  int64_t size_;
  std::optional<StridedCopy> full_panels_;
  std::optional<StridedCopy> last_panel_;
  int64_t last_source_offset_;
  int64_t last_packed_offset_;
};

// Whether a constant with this many columns is best multiplied along its depth, where the rows of
// `a` lie in dense runs of `run_length`.
bool IsNarrow(const Simd& simd, int64_t depth, int64_t columns, int64_t run_length);

// Packs constant `weights`, viewed as `source` is for a Packer, in the form that is fastest.
PackedWeights PackWeights(const Machine& machine, const Tensor& weights, const Layout& source,
                          size_t depth_axes, int64_t run_length);

// Uninitialised weight memory.
std::shared_ptr<float> AllocateWeights(const Machine& machine, int64_t count);

// The right-hand operand of one binding: packed already if it is a constant, else on each run.
class PackedOperand {
 public:
  // `source` is input 1, viewed as for a Packer. `constant` is null unless it is packed already.
  PackedOperand(const Machine& machine, BindContext& context, const float* constant,
                const Layout& source, size_t depth_axes);

  const float* Get(const Invocation& invocation) const;

 private:
  const float* constant_;
  std::optional<Packer> packer_;
  Scratch<float> scratch_;
};

}  // namespace ridgeline::cpu
