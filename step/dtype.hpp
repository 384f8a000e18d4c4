#pragma once

#include "support/names.hpp"

namespace cplab {

/// The working dtype of the code under test.
enum class DType { float32, bfloat16, float16 };

inline Names names_of(DType /*tag*/) {
  return {"float32", "bfloat16", "float16"};
}

}  // namespace cplab
