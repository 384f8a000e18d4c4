#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "support/names.hpp"

namespace cplab {

/// The parts of a step, in the order in which the forward pass comes to them. Every layer has a mixer and an
/// MLP. `transfer` is between pipeline stages, and `reduce` is the sum over all ranks at the end.
enum class Stage {
  configure,
  batching,
  collate,
  shard,
  embedding,
  mixer,
  mlp,
  transfer,
  head,
  gather,
  loss,
  reduce
};
inline Names names_of(Stage /*tag*/) {
  return {"configure", "batching", "collate", "shard",  "embedding", "mixer",
          "mlp",       "transfer", "head",    "gather", "loss",      "reduce"};
}

enum class Direction { forward, backward };
inline Names names_of(Direction /*tag*/) {
  return {"forward", "backward"};
}

/// A point in a step.
struct Site {
  Stage stage = Stage::configure;
  std::optional<int64_t> layer;
  Direction pass = Direction::forward;

  bool operator==(const Site&) const = default;
};

/// Whether a microbatch comes to `one` before `other`.
bool precedes(const Site& one, const Site& other);

/// The site that computes a judged tensor: an activation ("layer1.mixer"), the gradient that a stage hands
/// back
/// ("layer1.mixer_input_grad"), a loss, or a parameter's gradient ("grad.layer1.up").
Site site_of(std::string_view tensor);

/// Whether that tensor has a row for each token. The others are summed over all ranks.
bool is_by_token(std::string_view tensor);

/// The order in which the judge looks: by site, and within one, the tensors that can name a token first.
bool is_judged_before(std::string_view one, std::string_view other);

}  // namespace cplab
