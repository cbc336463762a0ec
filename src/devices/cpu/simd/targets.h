// The Highway targets that are compiled. Include it before any Highway header.
#pragma once

#ifndef RIDGELINE_UNUSED_TARGETS
#define RIDGELINE_UNUSED_TARGETS 0  // A small build has some.
#endif

// AVX-512, AVX2, NEON and the baseline remain. SVE's vectors cannot be array elements.
#define HWY_DISABLED_TARGETS                                                                 \
  (HWY_SSSE3 | HWY_SSE4 | (HWY_AVX3 - 1) | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | \
   (RIDGELINE_UNUSED_TARGETS))
