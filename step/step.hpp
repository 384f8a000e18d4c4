#pragma once

#include "runtime/spawn.hpp"
#include "step/hooks.hpp"
#include "step/observation.hpp"

namespace cplab {

/// The scenario, data and weights from which all the ranks of a step start.
struct Job {
  Scenario scenario;
  Dataset dataset;
  Parameters parameters;

  explicit Job(const Scenario& given);
};

/// Runs one rank's part of one step. The rank takes its microbatches through its pipeline stage, and then the
/// losses and gradients are summed over all ranks. `observation` is filled in along the way, unless it is
/// null.
void run_step(const Job& job, const Hooks& hooks, const Rank& rank, Observation* observation);

}  // namespace cplab
