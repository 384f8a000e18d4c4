#pragma once

#include <optional>

#include "diagnose/launch/data.hpp"
#include "repro/scenario_run.hpp"

namespace cplab {

/// Runs one step of a launch on a tiny model. The sequence length is that of the first record that breaks a
/// rule, or else of the longest record, or else the configured length. The step runs with the framework's own
/// padding and, if that fails, again with the right padding. It returns those runs and adds a finding for
/// each failure. It throws preflight::Unknown if the launch lacks a size that it needs.
Json run_tiny_step(const preflight::Launch& launch, const std::optional<preflight::DataSummary>& data,
                   const ScenarioRunner& runner, preflight::Findings& findings);

}  // namespace cplab
