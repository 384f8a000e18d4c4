#include "bench/row.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace cplab::bench {
namespace {

/// Stable between runs and machines, unlike std::hash.
uint32_t fingerprint(const std::vector<int64_t>& values) {
  uint32_t hash = 2166136261U;
  for (const int64_t value : values) hash = (hash ^ static_cast<uint32_t>(value)) * 16777619U;
  return hash;
}

}  // namespace

std::vector<Strategy> strategies_of(Op op) {
  using enum Strategy;
  switch (op) {
    case Op::shard:
      return {zigzag, contiguous, striped};
    case Op::attention:
      return {ring, all_gather, all_to_all, hierarchical};
    case Op::hyena_short:
    case Op::hyena_medium:
      return {halo, all_to_all};
    case Op::hyena_long:
    case Op::mamba2:
      return {state, all_to_all};
    case Op::merge:
    case Op::model:
      break;
  }
  return {};
}

std::string Row::name() const {
  std::string text =
      fmt::format("{}{}/{}/{}/{}/cp:{}/seq_len:{}", name_of(op), strategy ? "/" + name_of(*strategy) : "",
                  kernel_name(), name_of(pass), name_of(dtype), cp, seq_len);
  if (tp > 1) text += fmt::format("/tp:{}", tp);
  if (strategy == Strategy::hierarchical) text += fmt::format("/inner_cp:{}", inner_cp());
  const Json sizes = shape_json();
  for (const auto& [key, value] : sizes.items()) {
    if (value.is_array()) {
      text += fmt::format("/documents:{}-{:08x}", value.size(), fingerprint(shape.doc_lengths));
    } else if (key != "batch" || shape.batch != 1) {
      text += fmt::format("/{}:{}", key, value.is_string() ? value.get<std::string>() : value.dump());
    }
  }
  return text;
}

Json Row::shape_json() const {
  Json json;
  if (shape.preset) json["preset"] = name_of(*shape.preset);
  json["batch"] = shape.batch;
  if (!shape.doc_lengths.empty()) json["doc_lengths"] = shape.doc_lengths;
  if (op == Op::model) json["model"] = name_of(shape.model);
  if (op == Op::shard || is_hyena()) json["channels"] = shape.channels;
  if (op == Op::merge || op == Op::attention || op == Op::mamba2) {
    json["heads"] = shape.heads;
    if (op == Op::attention) json["kv_heads"] = kv_heads();
    json["head_dim"] = shape.head_dim;
  }
  if (is_hyena() || op == Op::mamba2) json["groups"] = groups();
  if (is_hyena() && !subject.empty()) json["gated"] = false;
  if (op == Op::mamba2) json["state_size"] = shape.state_size;
  if (op == Op::attention || op == Op::model) {
    json["mask"] = name_of(shape.mask.kind);
    if (shape.mask.kind == MaskKind::window) json["window"] = shape.mask.window;
    if (shape.attention_kernel != AttentionKernel::automatic)
      json["attention_kernel"] = name_of(shape.attention_kernel);
  }
  if (op != Op::shard && op != Op::merge) json["layout"] = name_of(shape.layout);
  return json;
}

std::vector<int64_t> Row::lengths() const {
  const std::vector<int64_t> sample = shape.doc_lengths.empty() ? std::vector{seq_len} : shape.doc_lengths;
  std::vector<int64_t> all;
  for (int64_t i = 0; i < shape.batch; ++i) all.insert(all.end(), sample.begin(), sample.end());
  return all;
}

Layout Row::layout() const {
  if (op == Op::merge) return Layout::of_documents(LayoutKind::contiguous, cp, lengths());
  const LayoutKind kind =
      op == Op::shard && strategy ? parse_name<LayoutKind>("strategy", name_of(*strategy)) : shape.layout;
  return Layout::of_documents(kind, cp, lengths());
}

AttentionSpec Row::attention_spec() const {
  return {parse_name<AttentionStrategy>("strategy", name_of(strategy.value_or(Strategy::ring))),
          shape.mask,
          inner_cp(),
          shape.heads,
          kv_heads(),
          shape.attention_kernel};
}

int64_t Row::groups() const {
  if (shape.groups) return *shape.groups;
  if (op == Op::mamba2) return shape.heads;
  return op == Op::hyena_long ? shape.channels : shape.channels / std::gcd<int64_t>(shape.channels, 16);
}

int64_t Row::width() const {
  return op == Op::shard || is_hyena() ? shape.channels : shape.heads * shape.head_dim;
}

double Row::reference_elements() const {
  return static_cast<double>(tokens()) *
         static_cast<double>(width() * (op == Op::mamba2 ? shape.state_size : 1));
}

std::string Row::problem() const {
  return Row{.op = op, .tp = tp, .seq_len = seq_len, .pass = pass, .dtype = dtype, .shape = shape}.name();
}

std::optional<std::string> Row::skip_reason(bool on_gpu) const {
  const std::vector<Strategy> own = strategies_of(op);
  if (strategy && std::ranges::find(own, *strategy) == own.end()) {
    return fmt::format("{} has no {} strategy", name_of(op), name_of(*strategy));
  }
  if (op == Op::merge && backward()) return "the merge has no backward pass of its own";
  if (kernel == Kernel::stock && (op == Op::mamba2 || op == Op::model))
    return fmt::format("{} has no stock kernel", name_of(op));
  if ((strategy == Strategy::halo || strategy == Strategy::state) && shape.layout == LayoutKind::striped &&
      cp > 1) {
    return fmt::format("{} needs neighbouring tokens on one rank, which the striped layout does not give",
                       name_of(*strategy));
  }
  if (strategy == Strategy::hierarchical && cp % inner_cp() != 0) {
    return fmt::format("an inner CP of {} does not divide CP {}", inner_cp(), cp);
  }
  if (op != Op::attention) return std::nullopt;
  return kernel_skip_reason(shape.attention_kernel, {on_gpu, dtype != DType::float32, shape.head_dim,
                                                     shape.mask.kind == MaskKind::window});
}

std::optional<double> Row::flops() const {
  if (op != Op::attention) return std::nullopt;
  double pairs = 0;
  for (const int64_t length : lengths()) pairs += visible_pairs(shape.mask, length);
  return 4 * pairs * static_cast<double>(width()) * (backward() ? 3.5 : 1);
}

std::optional<int64_t> Row::bytes_moved() const {
  const bool streams = op == Op::hyena_short && strategy == Strategy::halo;
  if (backward() || (op != Op::shard && op != Op::merge && !streams)) return std::nullopt;
  const int64_t slots = layout().local_slots();
  const int64_t element = dtype == DType::float32 ? 4 : 2;
  if (op != Op::merge) return (streams ? 4 : 2) * slots * width() * element;
  // The running result is read and written in float32, and the block is read.
  return slots * (width() * (4 + 4 + element) + shape.heads * 3 * 4);
}

}  // namespace cplab::bench
