#include "kernels/hyena/modal.hpp"

#include <ATen/ATen.h>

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
  return states.defined() ? states.detach().to(at::kDouble).contiguous() : states;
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
                          const at::Tensor& entering) {
  const ModalInputs all{inputs, modes, chunks};
  const at::Tensor states = as_states(entering);
  return attach_pullback(run("modal scan", &ModalPasses::convolve, all, states),
                         {inputs.x1, inputs.x2, inputs.v, modes.rate, modes.residue, modes.bias, entering},
                         [=](const at::Tensor& grad) {
                           const auto [gated, of_modes, of_states] =
                               run("modal scan backward", &ModalPasses::convolve_backward, all, states,
                                   as_rows(grad));
                           return Tensors{gated.x1,         gated.x2,      gated.v,  of_modes.rate,
                                          of_modes.residue, of_modes.bias, of_states};
                         });
}

at::Tensor modal_left_states(const Gated& inputs, const Modes& modes, const std::vector<Chunk>& chunks) {
  const ModalInputs all{{.x2 = inputs.x2, .v = inputs.v}, modes, chunks};
  return attach_pullback(run("modal states", &ModalPasses::left_states, all).to(at::kFloat),
                         {inputs.x2, inputs.v, modes.rate}, [=](const at::Tensor& grad) {
                           const ModalGrads grads =
                               run("modal states backward", &ModalPasses::left_states_backward, all,
                                   as_states(grad));
                           return Tensors{grads.gated.x2, grads.gated.v, grads.modes.rate};
                         });
}

}  // namespace cplab
