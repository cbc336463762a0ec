#include "devices/cpu/simd/simd.h"

#include "devices/cpu/simd/targets.h"

#include <hwy/targets.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "base/build_parts.h"
#include "base/check.h"
#include "base/processor.h"
#include "devices/cpu/simd/integer.h"

namespace ridgeline::cpu {
namespace {

template <class... Names>
constexpr bool HasAny(Names... kernels) {
  return (HasKernel(kernels) || ...);
}

constexpr bool kBalances = HasSpeedup("paired_products") || HasFeature("i16");
constexpr bool kHasIntegerProducts = HasAny("integer_conv", "integer_matmul");
constexpr bool kHasIntegers =
    kHasIntegerProducts ||
    HasAny("integer_norm", "integer_pool", "integer_softmax", "lookup", "quantize", "rescale");

template <int64_t kTarget>
void AddIntegers(IntegerKernels& integer) {
  if constexpr (kHasIntegerProducts) AddIntegerProductKernels<kTarget>(integer);
  if constexpr (HasAny("integer_conv")) AddIntegerWinogradKernels<kTarget>(integer);
  if constexpr (HasAny("integer_conv")) AddIntegerDepthwiseKernels<kTarget>(integer);
  AddRescaleKernels<kTarget>(integer);
  AddIntegerRowKernels<kTarget>(integer);
}

template <int64_t kTarget>
Simd TableFor(std::string_view name) {
  Simd simd{.name = name};
  AddContractionKernels<kTarget>(simd);
  AddNarrowKernel<kTarget>(simd);
  AddTransposeKernel<kTarget>(simd);
  AddElementwiseKernels<kTarget>(simd);
  AddUnpackedKernels<kTarget>(simd);
  AddWindowKernels<kTarget>(simd);
  if constexpr (HasSpeedup("integer_loops")) AddIntegerKernels<kTarget>(simd);
  if constexpr (HasSpeedup("cast_loops")) AddCastKernels<kTarget>(simd);
  if constexpr (kBalances) AddBalanceKernels<kTarget>(simd);
  if constexpr (HasAny("softmax", "log_softmax", "norm", "resize")) AddRowKernels<kTarget>(simd);
  if constexpr (kBalances || HasAny("reduce", "argmax", "argmin", "attention"))
    AddReduceKernels<kTarget>(simd);
  if constexpr (HasAny("algebra")) AddAlgebraKernels<kTarget>(simd);
  if constexpr (HasAny("attention")) AddAttentionKernels<kTarget>(simd);
  if constexpr (HasAny("block_matmul")) AddCodedKernel<kTarget>(simd);
  if constexpr (HasAny("depthwise_conv")) AddDepthwiseKernel<kTarget>(simd);
  if constexpr (HasSpeedup("thin_conv")) AddThinKernel<kTarget>(simd);
  if constexpr (HasAny("transposed_conv")) AddPatchKernel<kTarget>(simd);
  if constexpr (HasSpeedup("winograd")) AddWinogradKernels<kTarget>(simd);
  if constexpr (HasFeature("i16")) AddFixedKernels<kTarget>(simd);
  static IntegerKernels integer;
  if constexpr (kHasIntegers) AddIntegers<kTarget>(integer);
  simd.integer = &integer;
  return simd;
}

// Widest first.
std::vector<Simd> SupportedTables() {
  std::vector<Simd> tables;
#if HWY_ARCH_X86
  if constexpr (IsBuilt(BuildPart::kSimd, "avx512") && (HWY_TARGETS & HWY_AVX3) != 0) {
    if (HasAvx512()) tables.push_back(TableFor<HWY_AVX3>("avx512"));
  }
  if constexpr (IsBuilt(BuildPart::kSimd, "avx2") && (HWY_TARGETS & HWY_AVX2) != 0) {
    if (HasAvx2()) tables.push_back(TableFor<HWY_AVX2>("avx2"));
  }
#elif HWY_ARCH_ARM_A64
  if constexpr (IsBuilt(BuildPart::kSimd, "neon") && (HWY_TARGETS & HWY_NEON) != 0) {
    if (HWY_STATIC_TARGET == HWY_NEON || HasNeonAes()) tables.push_back(TableFor<HWY_NEON>("neon"));
  }
#endif
  if constexpr (IsBuilt(BuildPart::kSimd, "baseline"))
    tables.push_back(TableFor<HWY_STATIC_TARGET>("baseline"));
  if (tables.empty())
    ThrowUnsupported("this processor has none of this small build's instruction sets");
  return tables;
}

}  // namespace

Simd SelectSimd() {
  // Asking the processor traps to the hypervisor in a virtual machine, so it is done once.
  static const std::vector<Simd> kTables = SupportedTables();
  const char* wanted = std::getenv("RIDGELINE_SIMD");
  if (wanted == nullptr || *wanted == '\0') return kTables.front();
  std::string names;
  for (const Simd& simd : kTables) {
    if (simd.name == wanted) return simd;
    names += (names.empty() ? "" : ", ") + std::string(simd.name);
  }
  ThrowUnsupported("RIDGELINE_SIMD is '{}', but this processor has: {}", wanted, names);
}

}  // namespace ridgeline::cpu
