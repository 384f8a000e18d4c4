#include "bench/bound_kernel.hpp"

namespace cplab::bench {

at::Tensor BoundKernel::run(const Group& cp) const {
  const at::Tensor output = kernel.run(inputs, cp);
  if (output_grad.defined()) output.backward(output_grad);
  return output.detach();
}

void BoundKernel::clear_gradients() const {
  for (const at::Tensor& tensor : inputs) tensor.mutable_grad().reset();
}

Tensors BoundKernel::kept() const {
  Tensors all = inputs;
  all.push_back(output_grad);
  return all;
}

KernelBinding bind_kernel(const OperatorInstance& instance, const Row& row, const Layout& layout,
                          const Rank& rank, const std::function<at::Tensor(size_t)>& own) {
  KernelBinding binding;
  {
    const Unmetered unmetered;
    binding.bound.kernel = instance.kernel({row, layout, rank.world.rank(), *rank.device});
    // A stock kernel times its methods, which other ranks' uploads to a shared GPU would disturb.
    if (!rank.device->is_cpu()) rank.world.barrier();
    for (size_t i = 0; i < instance.operands.size(); ++i) {
      const bool learns = row.backward() && !instance.operands[i].is_constant;
      binding.leaves.push_back(own(i).to(rank.device->torch()).detach().requires_grad_(learns));
    }
    binding.prepared = binding.bound.kernel.prepare(binding.leaves);
  }
  for (const at::Tensor& tensor : binding.prepared) {
    binding.bound.inputs.push_back(
        tensor.detach().clone(at::MemoryFormat::Contiguous).requires_grad_(tensor.requires_grad()));
  }
  return binding;
}

}  // namespace cplab::bench
