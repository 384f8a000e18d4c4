#include "kernels/hyena/modal.hpp"

#include <ATen/ATen.h>

#include <optional>

#include "kernels/autograd.hpp"
#include "kernels/gpu/gpu.hpp"
#include "kernels/hyena/tiles.hpp"
#include "runtime/trace.hpp"

namespace cplab {
namespace {

const ModalPasses& passes_for(const ModalInputs& inputs) {
  const at::Tensor& rate = inputs.modes.rate;
  tiles::require_fit(inputs.gated, inputs.chunks);
  TORCH_CHECK(rate.size(0) == inputs.gated.v.size(0), "modes ", rate.sizes(), " do not fit ",
              inputs.gated.v.sizes());
  TORCH_CHECK(rate.size(1) <= kModalOrder, "a modal filter has at most ", kModalOrder, " modes, not ",
              rate.size(1));
  return inputs.gated.v.is_cpu() ? kCpuModalPasses : gpu::kModalPasses;
}

at::Tensor as_states(const at::Tensor& states) {
  return states.to(at::kDouble).contiguous();
}

/// Runs one pass, out of autograd's sight.
template <class Pass, class... Arguments>
auto run(const char* name, Pass ModalPasses::* pass, const ModalInputs& inputs,
         const Arguments&... arguments) {
  const Untracked untracked;
  const Trace trace(name);
  return (passes_for(inputs).*pass)(inputs, arguments...);
}

}  // namespace

at::Tensor modal_convolve(const Gated& inputs, const Modes& modes, const std::vector<Chunk>& chunks,
                          const CarryModalStates& carry) {
  const ModalInputs all{inputs, modes, chunks};
  const Tensors operands{inputs.x1, inputs.x2, inputs.v, modes.rate, modes.residue, modes.bias};
  std::optional<Subgraph> carried;
  if (carry) {
    carried.emplace(run("modal states", &ModalPasses::left_states, all).to(at::kFloat),
                    needs_gradient(operands), carry);
  }
  const at::Tensor entering = carried ? as_states(carried->result()) : at::Tensor();
  return attach_pullback(
      run("modal scan", &ModalPasses::convolve, all, entering), operands, [=](const at::Tensor& grad) {
        const at::Tensor given = as_rows(grad);
        at::Tensor left_grads;
        if (carried) {
          left_grads = as_states(
              carried->pull_back(run("modal states backward", &ModalPasses::entering_grads, all, given)));
        }
        const auto [gated, of_modes] =
            run("modal scan backward", &ModalPasses::convolve_backward, all, entering, given, left_grads);
        return Tensors{gated.x1, gated.x2, gated.v, of_modes.rate, of_modes.residue, of_modes.bias};
      });
}

}  // namespace cplab
