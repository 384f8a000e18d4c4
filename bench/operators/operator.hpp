#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "bench/row.hpp"
#include "kernels/tensors.hpp"
#include "runtime/device.hpp"
#include "runtime/group.hpp"
#include "step/random.hpp"

namespace cplab::bench {

/// An input of an operator, whole and unpadded.
struct Operand {
  std::string name;
  at::Tensor value;
  std::optional<int64_t> token_axis;  ///< A weight has none.
  int64_t unit_axis = 0;              ///< The axis that runs through the operator's units.
  bool is_constant = false;           ///< It keeps its dtype, and gets no gradient.
};

/// Whom a kernel is made for.
struct Seat {
  const Row& row;
  const Layout& layout;
  int rank;
  const Device& device;
};

/// What one rank runs.
struct RankKernel {
  /// From the rank's operands to the tensors that are made once, ahead of the timing, such as filters.
  std::function<Tensors(const Tensors&)> prepare = [](const Tensors& operands) { return operands; };

  std::function<at::Tensor(const Tensors& prepared, const Group& cp)> run;

  std::string method;  ///< If it chose between several by timing them.
};

/// An operation as the benchmarks see it. Its output is shaped like its first operand.
struct Operator {
  std::vector<Operand> operands;

  /// Heads or filter groups, which do not affect each other.
  int64_t units = 1;
  std::string unit_name;

  /// Each rank gets the whole padded pack rather than its shard.
  bool takes_whole_inputs = false;

  /// The gradients of a float32 run share one scale, as dq, dk and dv must: for one token the first two are
  /// 0.
  bool gradients_share_scale = false;

  /// On one document, and any number of units.
  std::function<at::Tensor(const Tensors&)> reference;

  std::function<RankKernel(const Seat&)> kernel;
};

/// With operands of `tokens` tokens, in the row's dtype.
Operator make_operator(const Row& row, int64_t tokens, Random& random);

/// Its parts, in float32.
Operator shard_operator(const Row& row, int64_t tokens, Random& random);
Operator merge_operator(const Row& row, int64_t tokens, Random& random);
Operator attention_operator(const Row& row, int64_t tokens, Random& random);
Operator hyena_operator(const Row& row, int64_t tokens, Random& random);
Operator mamba_operator(const Row& row, int64_t tokens, Random& random);

}  // namespace cplab::bench
