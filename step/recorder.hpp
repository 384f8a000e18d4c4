#pragma once

#include <string>

#include "kernels/layout/layout.hpp"
#include "step/model/model.hpp"
#include "step/observation.hpp"

namespace cplab {

/// Fills in one rank's observation as its step goes, or does nothing if there is none. Its copies are on the
/// CPU, and not metered.
class Recorder {
 public:
  explicit Recorder(Observation* observation) : observation_(observation) {}

  void start(int rank, const Topology& in_effect) const;
  void enter(const Site& site) const;

  /// `ids` has an entry for each of the rank's slots: the token's id, or -1 at padding.
  void microbatch(const at::Tensor& ids, const Packing& packing) const;

  /// Keeps the rows of `values` that are real tokens.
  void rows(const std::string& name, const TensorRole& role, const at::Tensor& values,
            const at::Tensor& ids) const;

  /// For a tensor that is summed over ranks: this rank's term, and then the sum.
  void term(const std::string& name, const TensorRole& role, const at::Tensor& values) const;
  void sum(const std::string& name, const TensorRole& role, const at::Tensor& values) const;

  /// For a model that runs on the slots of `ids`.
  Taps taps(const at::Tensor& ids) const;

 private:
  Observation* observation_;
};

}  // namespace cplab
