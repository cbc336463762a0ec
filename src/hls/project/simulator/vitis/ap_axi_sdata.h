// A packet of AXI4-Stream, as in Vitis.
#pragma once

#include "ap_int.h"

template <int kBits, int kUser, int kId, int kDestination>
struct ap_axiu {  // NOLINT(readability-identifier-naming)
  ap_uint<kBits> data;
  ap_uint<kBits / 8> keep;
  ap_uint<kBits / 8> strb;
  ap_uint<1> last;
};
