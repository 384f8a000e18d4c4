#pragma once

#include <functional>
#include <span>

#include "kernels/attention/blockwise.hpp"
#include "kernels/hyena/hyena.hpp"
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

/// One rank's share of a microbatch's loss. Shares are summed over all ranks and microbatches.
struct Loss {
  at::Tensor logged;
  at::Tensor objective;  ///< What the backward pass starts from.
};

/// The parts of a step that frameworks each do their own way. A default-constructed one holds the correct
/// way for each. Every rank's thread calls the same functions.
struct Hooks {
  Hooks();

  /// The group that all of a rank's calls go through.
  std::function<Group(const Group& world)> connect;

  /// From what was asked for to the topology in effect.
  std::function<Topology(const Scenario&)> configure;

  /// `registry` is the one that set-up has just initialised.
  std::function<int64_t(const MicrobatchRegistry& registry)> count_microbatches;

  /// The samples of each of a rank's `count` microbatches.
  std::function<std::vector<Range>(int64_t count, const Scenario&, const Place&)> deal;

  std::function<Batch(std::span<const Document>, const Scenario&, const Place&)> collate;
  std::function<Batch(const Batch&, const Scenario&, const Place&)> shard;

  /// Has the last word on each plan.
  std::function<void(Plan&, const Place&)> edit_plan;

  /// Attention as a whole, after RoPE, and the operations that it is given to work with.
  std::function<at::Tensor(const Qkv&, const Plan&, const Place&, const BlockKernels&)> attend;
  BlockKernels attention;

  /// A short or medium Hyena filter on whole documents, and Mamba's state from chunk to chunk.
  std::function<WholeConvolution(const at::Tensor& taps)> convolve;
  EnterStates enter_states;

  /// From the log-probability of each slot's label.
  std::function<Loss(const at::Tensor& log_probs, const Batch& shard, const Plan&, const Place&)> loss;

  /// The log-probabilities of all the microbatch's real tokens, in their order, on every CP rank.
  std::function<at::Tensor(const Prediction&)> gather;
};

}  // namespace cplab
