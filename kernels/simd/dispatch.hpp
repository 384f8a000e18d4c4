#pragma once

#include <vector>

#include "kernels/simd/simd.hpp"

namespace cplab::simd {

/// Returns the builds of the primitives that this processor can run, from the portable one to the widest.
std::vector<const Primitives*> supported();

/// Returns the widest supported build, or the one that the environment variable CPLAB_SIMD names.
const Primitives& active();

}  // namespace cplab::simd
