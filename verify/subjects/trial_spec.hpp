#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/attention/mask.hpp"
#include "step/dtype.hpp"
#include "verify/diff/placement.hpp"

/// What a subject offers, and the shapes that it is tried on. Arithmetic and text only.
namespace cplab::subjects {

enum class Operation { shard, attention, convolution };
inline Names names_of(Operation /*tag*/) {
  return {"shard", "attention", "convolution"};
}

/// What an offer must declare to be sent a trial that needs it.
enum class Feature { rows, packs, attention_mask, full, window, grouped_heads, padding };
inline Names names_of(Feature /*tag*/) {
  return {"rows", "packs", "attention-mask", "full", "window", "grouped-heads", "padding"};
}

/// One function of a subject's.
struct Offer {
  std::string name;
  Operation operation = Operation::shard;
  diff::Scheme scheme;
  std::vector<Feature> features;
  std::optional<std::string> strategy;  ///< As `bench` names them.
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

  /// Of a batch to shard. Unless it is `padded` as the layout needs, it is sent as it is.
  bool padded = false;
  MaskField mask_field = MaskField::none;

  /// Of an operator, whose inputs are always padded.
  DType dtype = DType::float32;
  bool backward = true;
  int64_t heads = 1;
  int64_t kv_heads = 1;
  int64_t head_dim = 16;
  Mask mask;
  int64_t channels = 1;
  int64_t taps = 7;

  /// "cp:2/rows:301,150/padded": all that the operation reads, and so the trial's name after its offer's.
  std::string text(Operation operation) const;

  int64_t tokens() const;

  /// The batch as it is sent. Rows are documents that are padded alike.
  Packing packing(const Offer& offer) const;

  /// The offer's scheme, which can cut only a pack whole.
  diff::Scheme scheme(const Offer& offer) const {
    return {offer.scheme.kind, packed && offer.scheme.cuts_whole_pack};
  }

  /// Whether the layout cuts it with no padding.
  bool divides(const Offer& offer) const;

  /// The first that it needs and the offer lacks.
  std::optional<Feature> lacking_feature(const Offer& offer) const;

  /// Whether sound code might turn it down: for its lengths, its heads or its mask.
  bool is_awkward(const Offer& offer) const;
};

/// The inverse of `text`, with defaults for what is left out. Throws an InputError.
TrialSpec parse_trial(std::string_view text, Operation operation);

}  // namespace cplab::subjects
