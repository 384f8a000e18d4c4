#include "bench/row.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "bench/operator.hpp"

namespace cplab::bench {
namespace {

/// An FNV-1a hash. Unlike std::hash, it is the same in every run and on every machine.
uint32_t fingerprint(const std::vector<int64_t>& values) {
  uint32_t hash = 2166136261U;
  for (const int64_t value : values) hash = (hash ^ static_cast<uint32_t>(value)) * 16777619U;
  return hash;
}

}  // namespace

std::string Row::name() const {
  std::string text =
      fmt::format("{}{}/{}/{}/{}/cp:{}/seq_len:{}", op->name(), strategy ? "/" + name_of(*strategy) : "",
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
  json.update(op->shape_json(*this));
  return json;
}

std::vector<int64_t> Row::lengths() const {
  const std::vector<int64_t> sample = shape.doc_lengths.empty() ? std::vector{seq_len} : shape.doc_lengths;
  std::vector<int64_t> all;
  for (int64_t i = 0; i < shape.batch; ++i) all.insert(all.end(), sample.begin(), sample.end());
  return all;
}

Layout Row::layout() const {
  return Layout::of_documents(op->layout_kind(*this), cp, lengths());
}

std::string Row::problem() const {
  return Row{.op = op, .tp = tp, .seq_len = seq_len, .pass = pass, .dtype = dtype, .shape = shape}.name();
}

std::optional<std::string> Row::skip_reason(bool on_gpu) const {
  if (shape.preset) {
    if (auto reason = op->preset_skip_reason(*shape.preset)) return reason;
  }
  if (strategy && std::ranges::count(op->traits().strategies, *strategy) == 0)
    return fmt::format("{} has no {} strategy", op->name(), name_of(*strategy));
  if (kernel == Kernel::stock && !op->traits().has_stock_kernel)
    return fmt::format("{} has no stock kernel", op->name());
  if ((strategy == Strategy::halo || strategy == Strategy::state) && shape.layout == LayoutKind::striped &&
      cp > 1) {
    return fmt::format("{} needs neighbouring tokens on one rank, which the striped layout does not give",
                       name_of(*strategy));
  }
  return op->skip_reason(*this, on_gpu);
}

}  // namespace cplab::bench
