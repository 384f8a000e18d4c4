#pragma once

#include "bench/operators/operator.hpp"
#include "runtime/spawn.hpp"

namespace cplab::bench {

/// An operator's kernel on one rank, with the tensors that it reads at every step.
struct SeatedKernel {
  RankKernel kernel;
  Tensors inputs;
  at::Tensor output_grad;  ///< Undefined without a backward pass.

  /// Leaves the gradients in the inputs.
  at::Tensor run(const Group& cp) const;
  void clear_gradients() const;
};

struct Seating {
  SeatedKernel seated;  ///< Its tensors are charged to the rank, and the others to nobody.
  Tensors leaves;       ///< The rank's operands.
  Tensors prepared;     ///< What the inputs are copies of, still tied to the leaves.
};

/// `own` gives the rank's part of an operand, by its index.
Seating seat_kernel(const Operator& op, const Row& row, const Layout& layout, const Rank& rank,
                    const std::function<at::Tensor(size_t)>& own);

}  // namespace cplab::bench
