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

/// The parts of a step that each framework does in its own way, and that a fault may replace. By default each
/// holds the correct way. The threads of all ranks call the same functions.
struct Hooks {
  Hooks();

  /// Returns the group through which all of a rank's communication goes.
  std::function<Group(const Group& world)> connect;

  /// Returns the topology that takes effect, given the scenario that was asked for.
  std::function<Topology(const Scenario&)> configure;

  /// Returns the number of microbatches that each replica runs. Set-up has just initialised `registry`.
  std::function<int64_t(const MicrobatchRegistry& registry)> count_microbatches;

  /// Returns the samples of each of this rank's `count` microbatches.
  std::function<std::vector<Range>(int64_t count, const Scenario&, const Place&)> deal;

  /// Pads the documents of one microbatch and puts them into a batch.
  std::function<Batch(std::span<const Document>, const Scenario&, const Place&)> collate;

  /// Returns this CP rank's part of a batch.
  std::function<Batch(const Batch&, const Scenario&, const Place&)> shard;

  /// May change each plan after it has been made and before it is carried out.
  std::function<void(Plan&, const Place&)> edit_plan;

  /// Computes attention across the CP group, after RoPE has been applied.
  std::function<at::Tensor(const Qkv&, const Plan&, const Place&, const BlockKernels&)> attend;

  /// The operations on single blocks that `attend` is given to work with.
  BlockKernels attention;

  /// Returns the function that applies a short or medium Hyena filter to whole documents.
  std::function<WholeConvolution(const at::Tensor& taps)> convolve;

  /// Computes the state with which Mamba's scan enters each chunk.
  std::function<decltype(entering_states)> enter_states;

  /// Computes this rank's share of the loss from the log-probability of each slot's label.
  std::function<Loss(const at::Tensor& log_probs, const Batch& shard, const Plan&, const Place&)> loss;

  /// Returns the log-probabilities of all the microbatch's real tokens, in order, on every CP rank.
  std::function<at::Tensor(const Prediction&)> gather;
};

}  // namespace cplab
