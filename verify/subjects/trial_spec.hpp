#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/attention/mask.hpp"
#include "step/dtype.hpp"
#include "verify/diff/placement.hpp"

/// This file describes the functions that a subject offers, and the shapes that they are tried on. It touches
/// no tensors.
namespace cplab::subjects {

enum class Operation { shard, attention, convolution, gated_convolution, modal_filter, mamba2, step };
inline Names names_of(Operation /*tag*/) {
  return {"shard", "attention", "convolution", "gated-convolution", "modal-filter", "mamba2", "step"};
}

/// Whether the operator's activations are [rows, slots, heads, ...]. The other operators' are [rows,
/// channels, slots].
inline bool has_heads(Operation operation) {
  return operation == Operation::attention || operation == Operation::mamba2;
}

/// Whether the operator's filter has a number of taps that the trial chooses.
inline bool has_taps(Operation operation) {
  return operation == Operation::convolution || operation == Operation::gated_convolution;
}

/// A trial that needs one of these features is sent only to an offer that declares it.
enum class Feature {
  rows,
  packs,
  attention_mask,
  full,
  window,
  grouped_heads,
  padding,
  microbatches,
  data_parallel
};
inline Names names_of(Feature /*tag*/) {
  return {"rows",          "packs",   "attention-mask", "full",         "window",
          "grouped-heads", "padding", "microbatches",   "data-parallel"};
}

/// One function that a subject offers for testing.
struct Offer {
  std::string name;
  Operation operation = Operation::shard;
  diff::Scheme scheme;
  std::vector<Feature> features;
  std::optional<std::string> strategy;  ///< Its CP strategy, by the name that `bench` uses.
  bool is_single_rank = false;          ///< Whether it runs only at CP 1.
  bool is_forward_only = false;

  /// These apply to a training step.
  bool is_on_request = false;      ///< Whether it runs only if --offer, --trial or --model asks for it.
  bool is_slow = false;            ///< Whether a step takes seconds, so that it gets fewer trials by default.
  bool needs_restarts = false;     ///< Whether its ranks are restarted before every trial.
  std::vector<std::string> shims;  ///< What stands in for the framework's own code on this device.
};

/// The settings that only a training step has.
struct StepShape {
  static constexpr int64_t kMostSlots = 8192;

  /// For each row or document, how many of its first tokens have no label. If this is empty, none has a
  /// prompt.
  std::vector<int64_t> prompts;
  int64_t padded_to = 0;  ///< If this is more than the longest row, every row is padded to it.
  bool pads_left = false;
  int64_t microbatches = 1;
  int dp = 1;  ///< The number of data-parallel replicas. Each has a batch of this shape, with its own tokens.
};

/// A batch's attention_mask: a placeholder of shape [rows], or [rows, 1, tokens, tokens].
enum class MaskField { none, placeholder, dense };
inline Names names_of(MaskField /*tag*/) {
  return {"none", "placeholder", "dense"};
}

struct TrialSpec {
  static constexpr int64_t kLongestDenseMask = 2048;
  static constexpr int64_t kMostProcesses = 64;

  int cp = 2;
  std::vector<int64_t> lengths;  ///< The rows of a batch, or the documents of one pack.
  bool packed = false;

  /// These apply to a batch that is to be sharded. If `padded`, it is first padded as the layout needs.
  bool padded = false;
  MaskField mask_field = MaskField::none;

  /// These apply to an operator, whose inputs are always padded.
  DType dtype = DType::float32;
  bool backward = true;
  int64_t heads = 1;
  int64_t kv_heads = 1;  ///< For Mamba-2, the groups of heads that share B and C.
  int64_t head_dim = 16;
  Mask mask;
  int64_t channels = 1;
  int64_t taps = 7;
  int64_t state_size = 16;

  StepShape step;

  /// Returns the settings that the operation reads, such as "cp:2/rows:301,150/padded". This text follows the
  /// offer's name in the trial's name.
  std::string text(Operation operation) const;

  int64_t tokens() const;

  /// Returns the length of a step's rows, with their padding. A pack is one row.
  int64_t row_slots() const;

  /// Whether a step's batch has padding.
  bool has_padding() const { return row_slots() * (packed ? 1 : std::ssize(lengths)) > tokens(); }

  int64_t prompt_of(size_t document) const { return step.prompts.empty() ? 0 : step.prompts[document]; }

  /// Returns the number of a step's tokens that have a label. A document's first token never has one.
  int64_t labels() const;

  /// Returns the batch as it is sent. Rows count as documents that are all padded to one length.
  Packing packing(const Offer& offer) const;

  /// Returns the offer's scheme for this trial. `cuts_whole_pack` is set only if the trial is a pack.
  diff::Scheme scheme(const Offer& offer) const {
    return {offer.scheme.kind, packed && offer.scheme.cuts_whole_pack};
  }

  /// Whether the offer's layout can shard the batch without padding.
  bool divides(const Offer& offer) const;

  /// Returns why the trial is not sent to the offer, if it needs something that the offer does not declare.
  std::optional<std::string> unsupported_reason(const Offer& offer) const;

  /// Returns the number of KV heads, groups or channels that do not affect each other.
  int64_t units(Operation operation) const { return has_heads(operation) ? kv_heads : channels; }

  /// Returns the number of values in one token of the operator's output.
  int64_t width(Operation operation) const { return has_heads(operation) ? heads * head_dim : channels; }

  /// Returns the trial of which this one is `copies` copies side by side. `copies` must divide the units.
  TrialSpec one_of(int64_t copies, Operation operation) const;

  /// Whether correct code might refuse the trial because of its lengths, its heads or its mask.
  bool is_awkward(const Offer& offer) const;
};

/// The inverse of TrialSpec::text. Settings that are left out get their defaults, and bad text throws an
/// InputError.
TrialSpec parse_trial(std::string_view text, Operation operation);

}  // namespace cplab::subjects
