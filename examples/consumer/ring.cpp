// Runs ring attention on three ranks, over a length that they do not divide, and checks it against LibTorch.
#include <ATen/ops/allclose.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <cplab/operators.hpp>
#include <cplab/shard.hpp>

#include <iostream>

int main() {
  const auto layout = cplab::Layout::of_documents(cplab::LayoutKind::zigzag, /*cp=*/3, /*lengths=*/{1003});
  const at::Tensor x = at::randn({1003, /*heads=*/2, /*dim=*/16});
  const at::Tensor padded = cplab::pad(x, 0, layout.packing());

  std::vector<at::Tensor> shards(layout.cp());
  cplab::run_ranks(layout.cp(), [&](int rank, const cplab::Group& group) {
    const at::Tensor own = cplab::shard(padded, 0, layout, rank);
    shards[rank] = cplab::ring_attention(own, own, own, layout, group);
  });
  const at::Tensor out = cplab::trim(cplab::unshard(shards, 0, layout), 0, layout.packing());

  const at::Tensor by_head = x.transpose(0, 1);
  const at::Tensor expected =
      at::scaled_dot_product_attention(by_head, by_head, by_head, {}, 0, /*is_causal=*/true);
  const bool matches = at::allclose(out, expected.transpose(0, 1), 1e-4, 1e-5);
  std::cout << (matches ? "matches" : "differs") << '\n';
  return matches ? 0 : 1;
}
