#pragma once

#include "runtime/spawn.hpp"
#include "step/hooks.hpp"
#include "step/observation.hpp"

namespace cplab {

/// What all the ranks of a step start from.
struct Job {
  Scenario scenario;
  Dataset dataset;
  Parameters parameters;

  explicit Job(const Scenario& given);
};

/// One rank's part of one step: its microbatches through its pipeline stage, and then the sum of losses and
/// gradients over all ranks. Fills in `observation`, if there is one, as it goes.
void run_step(const Job& job, const Hooks& hooks, const Rank& rank, Observation* observation);

}  // namespace cplab
