#include "step/reference/driver.hpp"

#include <algorithm>
#include <numeric>

namespace cplab::reference {
namespace {

enum class Precision { float64, working };

struct RunResults {
  std::map<std::string, at::Tensor> values;
  std::map<std::string, at::Tensor> gradients;
};

/// Stores the gradients of one document's inputs. An input that the document did not use has gradient 0.
void keep_gradients(const std::vector<Input>& inputs, const DocumentInputs& document, Results& gradients) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const at::Tensor& leaf = document.values[i];
    if (!leaf.requires_grad()) continue;
    const at::Tensor gradient = leaf.grad().defined() ? leaf.grad() : at::zeros_like(leaf);
    const std::string name = gradient_name(inputs[i].name);
    if (const auto axis = inputs[i].token_axis) {
      gradients.keep_rows(name, document.tokens, gradient.movedim(*axis, 0));
    } else {
      gradients.add(name, gradient);
    }
  }
}

RunResults run_documents(const Computation& computation, const DocumentFunction& compute,
                         const at::Device& device, Precision precision) {
  const std::vector<Input>& inputs = computation.inputs;
  const std::vector<int64_t>& lengths = computation.lengths;
  const auto for_this_run = [&](const at::Tensor& value) {
    return value.detach().to(device, precision == Precision::float64 ? at::kDouble : value.scalar_type(),
                             /*non_blocking=*/false, /*copy=*/true);
  };
  Tensors weights;  // These are converted once, since all the documents share them.
  for (const Input& input : inputs)
    weights.push_back(input.token_axis ? at::Tensor() : for_this_run(input.value));

  const int64_t all_tokens = std::reduce(lengths.begin(), lengths.end());
  Results values(all_tokens);
  Results gradients(all_tokens);
  Range tokens{0, 0};
  for (size_t index = 0; index < lengths.size(); ++index) {
    tokens = {tokens.end(), lengths[index]};
    if (tokens.count == 0) continue;
    // Each document gets leaves of its own, so autograd never sums over documents in the working dtype.
    DocumentInputs document{index, tokens};
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto axis = inputs[i].token_axis;
      const at::Tensor leaf =
          axis ? for_this_run(narrow(inputs[i].value, *axis, tokens)) : weights[i].detach();
      document.values.push_back(leaf.requires_grad_(computation.backward && !inputs[i].is_constant));
    }
    const at::Tensor objective = compute(document, values);
    if (!computation.backward) continue;
    objective.backward();
    keep_gradients(inputs, document, gradients);
  }
  return {values.on_cpu(), gradients.on_cpu()};
}

}  // namespace

void Results::keep_rows(const std::string& name, Range tokens, const at::Tensor& rows) {
  at::Tensor& all = tensors_[name];
  if (!all.defined()) {
    std::vector<int64_t> sizes = rows.sizes().vec();
    sizes.front() = tokens_;
    all = at::empty(sizes, rows.scalar_type());
  }
  narrow(all, 0, tokens).copy_(rows.detach());
}

void Results::add(const std::string& name, const at::Tensor& term) {
  at::Tensor& sum = tensors_[name];
  if (!sum.defined()) sum = at::zeros(term.sizes(), term.options().dtype(at::kDouble));
  sum.add_(term.detach());
}

std::map<std::string, at::Tensor> Results::on_cpu() const {
  std::map<std::string, at::Tensor> all;
  for (const auto& [name, tensor] : tensors_) all[name] = tensor.cpu();
  return all;
}

Expectations expectations(const Computation& computation, const DocumentFunction& compute,
                          const at::Device& device) {
  const RunResults exact = run_documents(computation, compute, device, Precision::float64);
  const RunResults plain = run_documents(computation, compute, device, Precision::working);

  std::optional<double> gradient_scale;
  if (computation.gradients_share_scale && computation.dtype == DType::float32) {
    for (const auto& entry : exact.gradients)
      gradient_scale = std::max(gradient_scale.value_or(0), magnitude(entry.second));
  }
  Expectations expected;
  for (const auto& [name, value] : exact.values)
    expected[name] = expectation(value, plain.values.at(name), computation.dtype);
  for (const auto& [name, value] : exact.gradients)
    expected[name] = expectation(value, plain.gradients.at(name), computation.dtype, gradient_scale);
  return expected;
}

Expectations operator_expectations(const Computation& computation,
                                   const std::function<at::Tensor(const Tensors&)>& apply,
                                   const at::Tensor& output_grad, const at::Device& device) {
  const int64_t token_axis = computation.inputs.front().token_axis.value();
  const auto compute = [&](const DocumentInputs& document, Results& results) {
    const at::Tensor output = apply(document.values).movedim(token_axis, 0);
    results.keep_rows("output", document.tokens, output);
    if (!computation.backward) return at::Tensor();
    // The gradient of sum(output * g) with respect to the output is exactly g.
    return (output * narrow(output_grad, 0, document.tokens).to(output.options())).sum();
  };
  return expectations(computation, compute, device);
}

}  // namespace cplab::reference
