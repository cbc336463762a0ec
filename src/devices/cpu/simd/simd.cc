#include "devices/cpu/simd/simd.h"

#include "devices/cpu/simd/targets.h"

#include <hwy/targets.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "base/check.h"
#include "devices/cpu/simd/integer.h"

namespace ridgeline::cpu {
namespace {

template <int64_t kTarget>
void AddIfSupported(std::string_view name, std::vector<Simd>& tables) {
  if constexpr ((HWY_TARGETS & kTarget) != 0) {
    if (kTarget != HWY_STATIC_TARGET && (hwy::SupportedTargets() & kTarget) == 0) return;
    Simd& simd = tables.emplace_back(Simd{.name = name});
    AddContractionKernels<kTarget>(simd);
    AddAlgebraKernels<kTarget>(simd);
    AddBalanceKernels<kTarget>(simd);
    AddCodedKernel<kTarget>(simd);
    AddFixedKernels<kTarget>(simd);
    AddNarrowKernel<kTarget>(simd);
    AddPatchKernel<kTarget>(simd);
    AddThinKernel<kTarget>(simd);
    AddTransposeKernel<kTarget>(simd);
    AddElementwiseKernels<kTarget>(simd);
    AddIntegerKernels<kTarget>(simd);
    AddCastKernels<kTarget>(simd);
    AddRowKernels<kTarget>(simd);
    AddReduceKernels<kTarget>(simd);
    AddUnpackedKernels<kTarget>(simd);
    AddWindowKernels<kTarget>(simd);
    AddDepthwiseKernel<kTarget>(simd);
    AddWinogradKernels<kTarget>(simd);
    AddAttentionKernels<kTarget>(simd);
    static IntegerKernels integer;
    AddIntegerProductKernels<kTarget>(integer);
    AddIntegerWinogradKernels<kTarget>(integer);
    AddIntegerDepthwiseKernels<kTarget>(integer);
    AddRescaleKernels<kTarget>(integer);
    AddIntegerRowKernels<kTarget>(integer);
    simd.integer = &integer;
  }
}

// Widest first.
std::vector<Simd> SupportedTables() {
  std::vector<Simd> tables;
  AddIfSupported<HWY_AVX3>("avx512", tables);
  AddIfSupported<HWY_AVX2>("avx2", tables);
  AddIfSupported<HWY_NEON>("neon", tables);
  AddIfSupported<HWY_STATIC_TARGET>("baseline", tables);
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
