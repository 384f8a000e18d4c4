#pragma once

#include "include/cplab/layout.hpp"
#include "kernels/layout/lengths.hpp"
#include "support/arithmetic.hpp"
#include "support/names.hpp"

namespace cplab {

inline Names names_of(LayoutKind /*tag*/) {
  return {"zigzag", "contiguous", "striped"};
}

}  // namespace cplab
