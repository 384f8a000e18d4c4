#pragma once

#include "support/names.hpp"

namespace cplab {

/// How a run of one step ended. `mismatch` and `nan` are found by the judge after every rank has finished.
enum class Outcome { pass, error, hang, mismatch, nan, over_budget };

inline Names names_of(Outcome /*tag*/) {
  return {"pass", "error", "hang", "mismatch", "nan", "over_budget"};
}

}  // namespace cplab
