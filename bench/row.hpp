#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/attention/plan.hpp"
#include "kernels/layout/layout.hpp"
#include "step/scenario.hpp"
#include "support/json_text.hpp"

namespace cplab::bench {

enum class Op { shard, merge, attention, hyena_short, hyena_medium, hyena_long, mamba2, model };
inline Names names_of(Op /*tag*/) {
  return {"shard", "merge", "attention", "hyena-short", "hyena-medium", "hyena-long", "mamba2", "model"};
}

enum class Strategy { zigzag, contiguous, striped, ring, all_gather, all_to_all, hierarchical, halo, state };
inline Names names_of(Strategy /*tag*/) {
  return {"zigzag",     "contiguous",   "striped", "ring", "all-gather",
          "all-to-all", "hierarchical", "halo",    "state"};
}

/// `stock` is the same job in plain LibTorch calls, as a competent user would write it.
enum class Kernel { tuned, stock };
inline Names names_of(Kernel /*tag*/) {
  return {"tuned", "stock"};
}

enum class Pass { forward, forward_backward };
inline Names names_of(Pass /*tag*/) {
  return {"fwd", "fwd+bwd"};
}

enum class Preset { evo2_7b, evo2_40b, llama3_8b, llama3_70b, qwen3_32b };
inline Names names_of(Preset /*tag*/) {
  return {"evo2-7b", "evo2-40b", "llama3-8b", "llama3-70b", "qwen3-32b"};
}

/// The default first. Empty for an operation that has none.
std::vector<Strategy> strategies_of(Op op);

/// The sizes that a sweep does not vary. Each operation reads those that it has.
struct Shape {
  int64_t batch = 1;
  std::vector<int64_t> doc_lengths;  ///< One pack, in place of a length.
  LayoutKind layout = LayoutKind::zigzag;
  int64_t heads = 2;
  std::optional<int64_t> kv_heads;
  int64_t head_dim = 128;
  Mask mask;
  AttentionKernel attention_kernel = AttentionKernel::automatic;
  std::optional<int> inner_cp;
  int64_t channels = 256;
  std::optional<int64_t> groups;
  int64_t state_size = 16;
  ModelKind model = ModelKind::llama;
  std::optional<Preset> preset;  ///< Whose sizes these are.
  std::string doc_source;        ///< The file or distribution that filled the pack, if one did.
};

/// One measurement.
struct Row {
  Op op = Op::shard;
  std::optional<Strategy> strategy;
  Kernel kernel = Kernel::tuned;
  int cp = 1;
  int tp = 1;           ///< Spaces the CP peers out over a cluster. The shape is already one TP rank's.
  int64_t seq_len = 0;  ///< Of one sequence or pack.
  Pass pass = Pass::forward;
  DType dtype = DType::float32;
  Shape shape;
  std::string subject;  ///< Someone else's function, which then stands in place of `kernel`.

  std::string kernel_name() const { return subject.empty() ? name_of(kernel) : subject; }

  /// "attention/ring/tuned/fwd/float32/cp:2/seq_len:4096/heads:2/...". It tells any two measurements apart.
  std::string name() const;

  /// The parts of the shape that the operation reads.
  Json shape_json() const;

  bool is_hyena() const { return op == Op::hyena_short || op == Op::hyena_medium || op == Op::hyena_long; }
  bool backward() const { return pass == Pass::forward_backward; }

  std::vector<int64_t> lengths() const;  ///< Of all its documents.
  int64_t tokens() const { return shape.batch * seq_len; }
  Layout layout() const;
  AttentionSpec attention_spec() const;
  int64_t kv_heads() const { return shape.kv_heads.value_or(shape.heads); }
  int inner_cp() const { return shape.inner_cp.value_or(default_inner_cp(cp)); }

  /// The ranks that trade tokens for heads or channels with each other: 1 if none do.
  int trading_ranks() const {
    if (strategy == Strategy::all_to_all) return cp;
    return strategy == Strategy::hierarchical ? inner_cp() : 1;
  }

  /// Hyena's filter groups (by default Evo2's: 16 channels each, or one for the long filter), or Mamba's.
  int64_t groups() const;

  /// Values in one token of an activation.
  int64_t width() const;

  /// In the largest tensor of a full reference.
  double reference_elements() const;

  /// The same for rows that compute the same thing from the same inputs, and so can be compared.
  std::string problem() const;
  bool same_problem(const Row& other) const { return problem() == other.problem(); }

  /// Why this combination cannot run, if it cannot.
  std::optional<std::string> skip_reason(bool on_gpu = false) const;

  /// Of attention: 4 x the visible pairs x heads x head size, and 3.5 times that with the backward pass.
  std::optional<double> flops() const;

  /// Of the memory-bound `shard`, `merge` and short convolution, forward: the bytes that one rank must read
  /// and write.
  std::optional<int64_t> bytes_moved() const;
};

}  // namespace cplab::bench
