#pragma once

#include "step/dataset.hpp"
#include "step/model/parameters.hpp"

namespace cplab::reference {

/// A whole step on one rank, each document on its own. Returns, by the names that `run_step` observes:
/// the taps as [token id, ...], "loss", "balancing_loss" and, when training, "grad.NAME".
///
/// Experts follow `choices` ("layerN.experts": [token id, top_k]), since a near-tie that rounds the other
/// way would change everything after it. "layerN.experts" then holds the router's probabilities.
NamedTensors run(const Scenario& scenario, const Dataset& dataset, const NamedTensors& parameters,
                 const at::TensorOptions& like, const NamedTensors& choices);

}  // namespace cplab::reference
