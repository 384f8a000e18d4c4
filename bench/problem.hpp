#pragma once

#include <map>
#include <string>

#include "bench/operators/kernel_operator.hpp"
#include "bench/sampling.hpp"
#include "step/tolerance.hpp"

namespace cplab::bench {

/// An operator with its seeded inputs, and what its results should be.
class Problem {
 public:
  Problem(const KernelOperator& op, const Row& row, int64_t seed);

  const OperatorInstance& instance() const { return op_; }

  /// The gradient of the output, for a backward pass.
  const Operand& output_grad() const { return output_grad_; }

  /// Takes a shard of the output's gradient, and returns it as the checked step must have it: with zeros in
  /// any lanes that the reference leaves out.
  at::Tensor checked_output_grad(const at::Tensor& grad) const;

  /// The checked part of a tensor that is shaped like `like`, with any tokens first, on the CPU.
  at::Tensor sample(const at::Tensor& tensor, const Operand& like) const;

  std::string coverage() const;

  /// For "output" and each "grad.NAME", as `sample` arranges them. Computed on first use, on `device`.
  const std::map<std::string, Expectation>& expected(const at::Device& device);

 private:
  bool samples_lanes() const;
  at::Tensor checked_part(const at::Tensor& tensor, const Operand& like) const;

  Row row_;
  Sample sample_;
  OperatorInstance op_;
  Operand output_grad_;
  std::map<std::string, Expectation> expected_;
};

}  // namespace cplab::bench
