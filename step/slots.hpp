#pragma once

#include <functional>
#include <span>

#include "kernels/attention/blockwise.hpp"
#include "step/dataset.hpp"
#include "step/model/model.hpp"
#include "step/plan.hpp"

namespace cplab {

/// One rank's state after the last layer of a microbatch.
struct Prediction {
  const Model* model;
  at::Tensor hidden;  ///< [slots, hidden]
  const Batch* shard;
  const Plan* plan;
  const Place* place;
};

/// The parts of a step that frameworks each do their own way. A default-constructed one holds the correct
/// way for each. Every rank's thread calls the same functions.
struct Slots {
  Slots();

  /// From what was asked for to the topology in effect.
  std::function<Topology(const Scenario&)> configure;

  /// `registry` is the one that set-up has just initialised.
  std::function<int64_t(const MicrobatchRegistry& registry)> count_microbatches;

  std::function<Batch(std::span<const Document>, const Scenario&, const Place&)> collate;
  std::function<Batch(const Batch&, const Scenario&, const Place&)> shard;

  /// Has the last word on each plan.
  std::function<void(Plan&, const Place&)> edit_plan;

  BlockKernels attention;

  /// The log-probabilities of all the microbatch's real tokens, in their order, on every CP rank.
  std::function<at::Tensor(const Prediction&)> gather;
};

}  // namespace cplab
