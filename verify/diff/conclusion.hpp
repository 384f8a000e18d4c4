#pragma once

#include "reports/results.hpp"

namespace cplab::diff {

/// Draws one conclusion from the results of all the tensors of a run at CP size `cp`. It returns the report's
/// `conclusion`, which report.schema.json describes.
Json conclude(const Results& differences, int cp);

}  // namespace cplab::diff
