#pragma once

#include <map>
#include <string>

#include "bench/operators/kernel_operator.hpp"
#include "step/tolerance.hpp"

namespace cplab::bench {

/// An operator with its seeded inputs, and what its results should be.
class Problem {
 public:
  Problem(const KernelOperator& op, const Row& row, int64_t seed);

  const OperatorInstance& instance() const { return op_; }

  /// The gradient of the output, for a backward pass.
  const Operand& output_grad() const { return output_grad_; }

  /// The checked units of a tensor that is shaped like `like`, with any tokens first, on the CPU.
  at::Tensor sample(const at::Tensor& tensor, const Operand& like) const;

  std::string coverage() const;

  /// For "output" and each "grad.NAME", as `sample` arranges them. Computed on first use, on `device`.
  const std::map<std::string, Expectation>& expected(const at::Device& device);

 private:
  at::Tensor checked_units(const at::Tensor& tensor, const Operand& like) const;

  Row row_;
  OperatorInstance op_;
  Operand output_grad_;
  std::vector<int64_t> units_;
  std::map<std::string, Expectation> expected_;
};

}  // namespace cplab::bench
