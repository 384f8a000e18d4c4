#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/attention/plan.hpp"
#include "kernels/layout/layout.hpp"
#include "runtime/microbatches.hpp"
#include "runtime/topology.hpp"
#include "step/dtype.hpp"

namespace cplab {

enum class ModelKind { evo2, llama, mamba_hybrid, moe };
inline Names names_of(ModelKind /*tag*/) {
  return {"evo2-tiny", "llama-tiny", "mamba-hybrid-tiny", "moe-tiny"};
}

/// `train` runs forward and backward. `predict` runs forward, and gathers each token's log-probability.
enum class Task { train, predict };
inline Names names_of(Task /*tag*/) {
  return {"train", "predict"};
}

/// How convolutions and scans cross ranks. `upstream` is what Evo2 and Megatron do: a halo for filters of
/// up to 7 taps, and all-to-all for the longer ones and for Mamba. `local` is halos and passed state.
/// Under `all_gather` every rank computes the whole sequence.
enum class MixerStrategy { upstream, local, all_to_all, all_gather };
inline Names names_of(MixerStrategy /*tag*/) {
  return {"upstream", "local", "all-to-all", "all-gather"};
}

/// One letter of a layer pattern, as Evo2 and Megatron's hybrid models spell them.
enum class LayerKind : char {
  hyena_short = 'S',
  hyena_medium = 'D',
  hyena_long = 'H',
  attention = '*',
  mamba = 'M'
};

/// Every layer is a mixer and then an MLP or, if there are experts, a mixture of them.
struct ModelShape {
  std::vector<LayerKind> layers;
  int64_t vocabulary = 0;
  int64_t hidden = 0;
  int64_t heads = 0;     ///< Of attention. Mamba has twice as many.
  int64_t kv_heads = 0;  ///< Also Mamba's groups.
  int64_t head_dim = 0;
  int64_t experts = 0;
  int64_t top_k = 0;
  Mask mask;
  int64_t query_gain = 1;  ///< Multiplies the queries, for the large scores of a trained model.
};

/// A named sequence from a user's file. Its bytes are its tokens.
struct Record {
  std::string name;
  std::string sequence;
};

/// Everything that decides one step, as a plain value. scenario_json.hpp reads and validates one.
struct Scenario {
  ModelKind model = ModelKind::llama;
  Task task = Task::train;
  ModelShape shape;  ///< With the heads of all TP ranks together.
  DType dtype = DType::float32;
  int64_t seed = 0;

  Topology topology;
  int rank = 0;  ///< The ranks that share this one's TP coordinate are those that compute.
  LayoutKind layout = LayoutKind::zigzag;
  AttentionStrategy attention = AttentionStrategy::ring;
  AttentionKernel attention_kernel = AttentionKernel::automatic;
  int inner_cp = 1;
  MixerStrategy mixers = MixerStrategy::upstream;
  std::optional<int64_t> memory_budget;

  /// Packed: the documents of every sample. Otherwise one sample each, taken round and round.
  std::vector<int64_t> lengths;
  bool packed = false;
  std::shared_ptr<const std::vector<Record>>
      records;                      ///< One for each length; without them, tokens are drawn.
  std::vector<int64_t> mask_shape;  ///< Of a placeholder attention mask in the batch, if any.
  int64_t prompt = 0;               ///< The tokens at the start of each document that carry no loss.

  /// These decide only how much padding there is.
  int64_t pad_multiple = 1;
  bool sequence_parallel = false;
  bool fp8 = false;

  int64_t global_batch = 1;
  int64_t micro_batch = 1;
  std::optional<RampUp> ramp_up;
  int64_t consumed_samples = 0;

  /// The model that one TP rank holds.
  ModelShape local_shape() const;

  /// At this step's point of the ramp, for `dp` replicas.
  MicrobatchCalculator calculator(int dp) const;

  int64_t samples() const { return calculator(topology.dp()).running_batch(); }

  /// What FP8 needs a rank's tokens to be a multiple of: they are a product's rows going forward, and its
  /// inner dimension in the gradient of the weights.
  int64_t fp8_multiple() const;

  /// The same for FP8 and sequence parallelism together.
  int64_t shard_multiple() const;

  /// What each document is padded to a multiple of, at the CP size in effect.
  int64_t padding_multiple(int cp) const;

  /// The world ranks that compute, in order.
  std::vector<int> computing_ranks() const;

  /// Why it cannot run on this kind of device, if it cannot.
  std::optional<std::string> skip_reason(bool on_gpu) const;

  /// Throws an InputError that names the key to change.
  void validate() const;

  /// Roughly what running it and its reference takes, erring high.
  double estimated_bytes() const;
};

}  // namespace cplab
