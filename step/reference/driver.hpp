#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kernels/tensors.hpp"
#include "step/tolerance.hpp"

/// The one driver of the reference, for cases, benchmark rows and subjects alike. It runs a computation on
/// one rank, a document at a time, and does so twice. The float64 run gives the right values. The plain run
/// leaves every input in its working dtype, and its error sets the tolerance.
namespace cplab::reference {

/// An input of the computation, for all the documents together and without padding.
struct Input {
  std::string name;
  at::Tensor value;                   ///< In the dtype that the code under test is given.
  std::optional<int64_t> token_axis;  ///< The axis to split by document. A weight has none.
  bool is_constant = false;           ///< A constant gets no gradient.
};

struct Computation {
  std::vector<Input> inputs;
  std::vector<int64_t> lengths;  ///< The tokens of each document. Empty documents are skipped.
  DType dtype = DType::float32;  ///< The working dtype, which sets the floor of each tolerance.
  bool backward = false;

  /// In float32, scales the floor of every gradient's tolerance by the largest of the gradients. Attention
  /// needs this: dQ and dK of a one-token document are exactly 0, and so cannot be their own scale.
  bool gradients_share_scale = false;
};

/// Collects the named results of one run from its documents.
class Results {
 public:
  explicit Results(int64_t tokens) : tokens_(tokens) {}

  /// Stores `rows`, [tokens.count, ...], as those tokens' part of a result that has a row for every token.
  void keep_rows(const std::string& name, Range tokens, const at::Tensor& rows);

  /// Adds one document's term to a result that is a sum. The sum is in float64 whatever the term's dtype.
  void add(const std::string& name, const at::Tensor& term);

  /// Returns every result, on the CPU.
  std::map<std::string, at::Tensor> on_cpu() const;

 private:
  int64_t tokens_;
  std::map<std::string, at::Tensor> tensors_;
};

/// One document's share of a run.
struct DocumentInputs {
  size_t index;    ///< The document's place in `Computation::lengths`.
  Range tokens;    ///< Its tokens, counted through all the documents.
  Tensors values;  ///< One for each input, on the run's device and in the run's precision.
};

/// Computes one document and stores its results. If the computation has a backward pass, it returns the
/// scalar to differentiate. `results` stays valid during that pass, so a gradient hook may store to it.
using DocumentFunction = std::function<at::Tensor(const DocumentInputs&, Results& results)>;

using Expectations = std::map<std::string, Expectation>;

/// Returns what each result of `compute` should be and, if there is a backward pass, what the gradient of
/// each input should be. All are on the CPU, with their token axis first if they have one.
Expectations expectations(const Computation& computation, const DocumentFunction& compute,
                          const at::Device& device);

/// Returns the expectations of an operator that has one result, named "output". `apply` maps one document's
/// inputs to an output with the token axis of the first input. `output_grad` is [tokens, ...], and is read
/// only if there is a backward pass.
Expectations operator_expectations(const Computation& computation,
                                   const std::function<at::Tensor(const Tensors&)>& apply,
                                   const at::Tensor& output_grad, const at::Device& device);

}  // namespace cplab::reference
