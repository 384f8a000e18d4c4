#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string>
#include <vector>

#include "runtime/topology.hpp"
#include "step/site.hpp"

namespace cplab {

/// Returns the name under which the gradient of a parameter or an input is judged and reported.
inline std::string gradient_name(const std::string& name) {
  return "grad." + name;
}

/// One rank's part of a judged tensor. `values` has a row for each of `token_ids`. If `token_ids` is
/// undefined, `values` is the whole tensor.
struct Fragment {
  std::string name;
  at::Tensor values;
  at::Tensor token_ids;
  TensorRole role;
};

/// A NaN in one rank's own values. Ranks look for these in their padding too, and before a sum over ranks can
/// spread them.
struct NanSighting {
  std::string tensor;
  TensorRole role;

  /// The lowest token with a NaN. It is absent if the tensor is a sum, or if the NaN is only at padding.
  std::optional<int64_t> token;
};

/// What one rank did in a step, for the judge.
struct Observation {
  int rank = 0;
  Topology topology;  ///< The topology that took effect.
  Site site;          ///< The last site that the rank reached.
  int64_t microbatches = 0;
  int64_t held_slots = 0;             ///< The slots of its shard of the first microbatch.
  int64_t batch_slots = 0;            ///< The slots of the first microbatch on all CP ranks together.
  std::vector<at::Tensor> token_ids;  ///< The real tokens that it held in each microbatch.
  std::vector<Fragment> fragments;    ///< In the order in which they were computed.
  std::vector<NanSighting> nans;
};

}  // namespace cplab
