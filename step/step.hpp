#pragma once

#include "runtime/launch.hpp"
#include "step/observation.hpp"
#include "step/slots.hpp"

namespace cplab {

/// What all the ranks of a step start from.
struct Job {
  Scenario scenario;
  Dataset dataset;
  NamedTensors parameters;

  explicit Job(const Scenario& given);
};

/// One rank's part of one step: its microbatches through its pipeline stage, and then the sum of losses and
/// gradients over all ranks. Fills in `observation`, if there is one, as it goes.
void run_step(const Job& job, const Slots& slots, const Rank& rank, Observation* observation);

}  // namespace cplab
