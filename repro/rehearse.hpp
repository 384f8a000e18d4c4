#pragma once

#include <optional>

#include "repro/preflight/data.hpp"
#include "support/json_text.hpp"

namespace cplab {

/// Runs one step of a launch on a tiny model, with the first record that breaks, or else the longest, or the
/// configured length: once with the framework's own padding, and if that fails, again with the right padding.
/// Returns those runs, and adds a finding for any that fails. Throws preflight::Unknown.
Json rehearse(const preflight::Launch& launch, const std::optional<preflight::DataSummary>& data,
              preflight::Findings& findings);

}  // namespace cplab
