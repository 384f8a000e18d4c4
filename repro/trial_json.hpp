#pragma once

#include "step/trial.hpp"
#include "support/json_text.hpp"

namespace cplab {

/// Returns a run as it appears under `broken` or `fixed` in a case's result.
Json to_json(const Trial& trial);

/// Returns a location as it appears under `where` in a run's result.
Json to_json(const Location& location);

}  // namespace cplab
