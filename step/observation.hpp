#pragma once

#include <ATen/core/Tensor.h>

#include <string>
#include <vector>

#include "runtime/topology.hpp"

namespace cplab {

/// One rank's part of a named tensor: a row for each of `token_ids`, or all of it if those are undefined.
struct Fragment {
  std::string name;
  at::Tensor values;
  at::Tensor token_ids;
};

/// What one rank did in a step, for the judge.
struct Observation {
  int rank = 0;
  Topology topology;  ///< In effect.
  int64_t microbatches = 0;
  int64_t held_slots = 0;             ///< Of its first microbatch.
  int64_t batch_slots = 0;            ///< That microbatch's, on all CP ranks together.
  std::vector<at::Tensor> token_ids;  ///< The real tokens that it held in each microbatch.
  std::vector<Fragment> fragments;    ///< In the order in which they were computed.
};

}  // namespace cplab
