#pragma once

#include "support/names.hpp"

namespace cplab {

enum class Outcome { pass, error, hang, mismatch, nan, over_budget };
inline Names names_of(Outcome /*tag*/) {
  return {"pass", "error", "hang", "mismatch", "nan", "over_budget"};
}

}  // namespace cplab
