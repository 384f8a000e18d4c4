#pragma once

#include <vector>

#include "kernels/simd/simd.hpp"

namespace cplab::simd {

/// The builds that this processor can run, from the portable one to the widest.
std::vector<const Primitives*> supported();

/// The widest, or the one that the environment variable CPLAB_SIMD names.
const Primitives& active();

}  // namespace cplab::simd
