#pragma once

#include <optional>
#include <string>

#include "reports/report.hpp"
#include "repro/preflight/settings.hpp"

namespace cplab {

struct CheckRequest {
  preflight::Settings settings;
  std::optional<std::string> data;
  int64_t most_records = 1000;
  bool runs = false;
  bool is_strict = false;  ///< A warning fails the report too.
};

/// Adds a result for each finding, errors first, and says under "launch" what was understood.
void check_launch(const CheckRequest& request, Report& report);

}  // namespace cplab
