#include "bench/operator.hpp"

#include <fmt/format.h>

namespace cplab::bench {

int64_t Operator::width(const Row& row) const {
  return row.shape.heads * row.shape.head_dim;
}

std::optional<Strategy> Operator::default_strategy(const Shape& /*shape*/) const {
  if (traits_.strategies.empty()) return std::nullopt;
  return traits_.strategies.front();
}

std::optional<std::string> Operator::preset_skip_reason(Preset preset) const {
  if (is_layer_of(preset_sizes(preset))) return std::nullopt;
  return fmt::format("{} has no {} layer", name_of(preset), name());
}

double Operator::chunk_work(const Row& /*row*/, const Chunk& chunk, int64_t /*length*/) const {
  return real(chunk.tokens);
}

}  // namespace cplab::bench
