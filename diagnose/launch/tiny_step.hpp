#pragma once

#include <optional>

#include "diagnose/launch/data.hpp"
#include "repro/scenario_run.hpp"

namespace cplab {

/// Runs one step of a launch on a tiny model, with the first record that breaks, or else the longest, or the
/// configured length: once with the framework's own padding, and if that fails, again with the right padding.
/// Returns those runs, and adds a finding for any that fails. Throws preflight::Unknown.
Json run_tiny_step(const preflight::Launch& launch, const std::optional<preflight::DataSummary>& data,
                   const ScenarioRunner& runner, preflight::Findings& findings);

}  // namespace cplab
