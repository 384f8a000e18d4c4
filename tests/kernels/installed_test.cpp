#include <ATen/ATen.h>

#include "include/cplab/operators.hpp"
#include "include/cplab/shard.hpp"
#include "tests/helpers.hpp"

namespace cplab {
namespace {

const Ints kLengths{37, 1, 20};

using OnShard = std::function<at::Tensor(const at::Tensor&, const Layout&, const Group&)>;

/// Holds `op` at CP 3, and its gradient, to `plain` on each document.
void expect_matches(const at::Tensor& x, int64_t dim, const OnShard& op,
                    const std::function<at::Tensor(const at::Tensor&)>& plain) {
  const Layout layout = Layout::of_documents(LayoutKind::zigzag, 3, kLengths);
  const at::Tensor padded = pad(x, dim, layout.packing());
  Tensors outputs(3);
  Tensors grads(3);
  run_ranks(3, [&](int rank, const Group& group) {
    const at::Tensor own = shard(padded, dim, layout, rank).requires_grad_();
    outputs[rank] = op(own, layout, group);
    outputs[rank].square().sum().backward();
    grads[rank] = own.grad();
  });

  const at::Tensor leaf = x.to(at::kDouble).requires_grad_();
  Tensors documents;
  for (const at::Tensor& document : leaf.split_with_sizes(kLengths, dim))
    documents.push_back(plain(document));
  const at::Tensor expected = at::cat(documents, dim);
  expected.square().sum().backward();
  for (const auto& [shards, whole] : {std::pair(outputs, expected), {grads, leaf.grad()}})
    EXPECT_LT(distance(trim(unshard(shards, dim, layout), dim, layout.packing()), whole),
              1e-5 * magnitude(whole));
}

at::Tensor convolve(const at::Tensor& x, const at::Tensor& taps) {
  return at::conv1d(at::constant_pad_nd(x, {taps.size(1) - 1, 0}), taps.to(at::kDouble).unsqueeze(1), {},
                    at::IntArrayRef{1}, at::IntArrayRef{0}, at::IntArrayRef{1}, x.size(0));
}

TEST(Installed, RingAttention) {
  for (const bool causal : {true, false}) {
    expect_matches(
        at::randn({58, 2, 8}), 0,
        [&](const at::Tensor& x, const Layout& layout, const Group& group) {
          return ring_attention(x, x, x, layout, group, causal);
        },
        [&](const at::Tensor& x) {
          const at::Tensor by_head = x.transpose(0, 1);
          return at::scaled_dot_product_attention(by_head, by_head, by_head, {}, 0, causal).transpose(0, 1);
        });
  }
}

TEST(Installed, HaloConvolution) {
  const at::Tensor taps = at::randn({4, 9});
  expect_matches(
      at::randn({4, 58}), 1,
      [&](const at::Tensor& x, const Layout& layout, const Group& group) {
        return halo_convolution(x, taps, layout, group);
      },
      [&](const at::Tensor& x) { return convolve(x, taps); });
}

TEST(Installed, ModalConvolution) {
  const at::Tensor rate = at::rand({4, 3});
  const at::Tensor residue = at::randn({4, 3});
  const at::Tensor lags = at::arange(37, at::kDouble).flip(0);
  const at::Tensor taps = (residue.unsqueeze(2) * at::exp(-rate.unsqueeze(2) * lags)).sum(1);
  expect_matches(
      at::randn({4, 58}), 1,
      [&](const at::Tensor& x, const Layout& layout, const Group& group) {
        return modal_convolution(x, rate, residue, layout, group);
      },
      [&](const at::Tensor& x) { return convolve(x, taps); });
}

TEST(Installed, MisuseThrowsAndDoesNotHang) {
  const Layout layout = Layout::of_documents(LayoutKind::zigzag, 2, {8});
  const auto with_slots = [&](const Ints& slots) {
    run_ranks(2, [&](int rank, const Group& group) {
      const at::Tensor x = at::ones({slots[rank], 1, 8});
      ring_attention(x, x, x, layout, group);
    });
  };
  EXPECT_THAT([&] { with_slots({4, 5}); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("rank 1: q is [5, 1, 8]")));
  EXPECT_THROW(layout.indices(2), std::out_of_range);
  EXPECT_THROW(Layout(LayoutKind::zigzag, 2, Packing::of_documents({6}, 2)), std::invalid_argument);
  EXPECT_THROW(shard(at::ones({7}), 0, layout, 0), c10::Error);
}

}  // namespace
}  // namespace cplab
