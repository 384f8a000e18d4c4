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

/// One rank's part of a named tensor: a row for each of `token_ids`, or all of it if those are undefined.
struct Fragment {
  std::string name;
  at::Tensor values;
  at::Tensor token_ids;
  TensorRole role;
};

/// A NaN in one rank's own values: padding included, and before any sum over ranks has spread it.
struct NanSighting {
  std::string tensor;
  TensorRole role;
  std::optional<int64_t>
      token;  ///< The first that has one. None if the tensor has no tokens, or only padding has.
};

/// What one rank did in a step, for the judge.
struct Observation {
  int rank = 0;
  Topology topology;  ///< In effect.
  Site site;          ///< The last that it came to.
  int64_t microbatches = 0;
  int64_t held_slots = 0;             ///< Of its first microbatch.
  int64_t batch_slots = 0;            ///< That microbatch's, on all CP ranks together.
  std::vector<at::Tensor> token_ids;  ///< The real tokens that it held in each microbatch.
  std::vector<Fragment> fragments;    ///< In the order in which they were computed.
  std::vector<NanSighting> nans;
};

}  // namespace cplab
