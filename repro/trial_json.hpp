#pragma once

#include "step/trial.hpp"
#include "support/json_text.hpp"

namespace cplab {

/// A case result's `broken` or `fixed`.
Json to_json(const Trial& trial);

/// Its `where`.
Json to_json(const Location& location);

}  // namespace cplab
