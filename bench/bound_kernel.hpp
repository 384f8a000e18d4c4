#pragma once

#include "bench/operators/kernel_operator.hpp"
#include "runtime/spawn.hpp"

namespace cplab::bench {

/// An operator's kernel on one rank, with the tensors that it reads at every step.
struct BoundKernel {
  RankKernel kernel;
  Tensors inputs;
  at::Tensor output_grad;  ///< Undefined without a backward pass.

  /// Runs one step and returns its output. A backward pass leaves its gradients on `inputs`.
  at::Tensor run(const Group& cp) const;
  void clear_gradients() const;

  /// Returns `inputs` and `output_grad`.
  Tensors kept() const;
};

/// A bound kernel, with the tensors that are needed to carry its gradients back to the operands.
struct KernelBinding {
  BoundKernel bound;  ///< Only this member's tensors count towards the rank's memory.
  Tensors leaves;     ///< The rank's operands, as leaves of the autograd graph.
  Tensors prepared;   ///< The results of `prepare`, still in that graph. `bound.inputs` are copies of them.
};

/// Builds one rank's kernel and prepares its inputs. `own(i)` returns the rank's part of operand i.
KernelBinding bind_kernel(const OperatorInstance& instance, const Row& row, const Layout& layout,
                          const Rank& rank, const std::function<at::Tensor(size_t)>& own);

}  // namespace cplab::bench
