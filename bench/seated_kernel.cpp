#include "bench/seated_kernel.hpp"

namespace cplab::bench {

at::Tensor SeatedKernel::run(const Group& cp) const {
  const at::Tensor output = kernel.run(inputs, cp);
  if (output_grad.defined()) output.backward(output_grad);
  return output.detach();
}

void SeatedKernel::clear_gradients() const {
  for (const at::Tensor& tensor : inputs) tensor.mutable_grad().reset();
}

Seating seat_kernel(const Operator& op, const Row& row, const Layout& layout, const Rank& rank,
                    const std::function<at::Tensor(size_t)>& own) {
  Seating seating;
  {
    const Unmetered unmetered;
    seating.seated.kernel = op.kernel({row, layout, rank.world.rank(), *rank.device});
    // A stock kernel times its methods, which other ranks' uploads to a shared GPU would disturb.
    if (!rank.device->is_cpu()) rank.world.barrier();
    for (size_t i = 0; i < op.operands.size(); ++i) {
      const bool learns = row.backward() && !op.operands[i].is_constant;
      seating.leaves.push_back(own(i).to(rank.device->torch()).detach().requires_grad_(learns));
    }
    seating.prepared = seating.seated.kernel.prepare(seating.leaves);
  }
  for (const at::Tensor& tensor : seating.prepared) {
    seating.seated.inputs.push_back(
        tensor.detach().clone(at::MemoryFormat::Contiguous).requires_grad_(tensor.requires_grad()));
  }
  return seating;
}

}  // namespace cplab::bench
