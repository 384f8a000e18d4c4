#include "kernels/hyena/hyena.hpp"

#include "kernels/layout/shard.hpp"
#include "step/random.hpp"
#include "step/reference/operators.hpp"
#include "tests/helpers.hpp"

namespace cplab {
namespace {

/// Undefined if it is not there.
at::Tensor tensor_in(const Json& tensors, const char* name) {
  if (!tensors.contains(name)) return {};
  return at::tensor(tensors[name]["data"].get<std::vector<double>>(), at::kDouble)
      .view(tensors[name]["shape"].get<Ints>());
}

HyenaWeights weights_in(const Json& item) {
  const auto input = [&](const char* name) { return tensor_in(item["inputs"], name); };
  if (input("weight").defined()) return {HyenaKind::short_fir, input("weight"), input("bias")};
  if (input("filter").defined()) return {HyenaKind::short_fir, input("filter").flip(1), input("bias")};
  if (input("p").defined())
    return {HyenaKind::long_modal, at::stack({input("p"), input("gamma"), input("R")}, 1), input("bias")};
  const Json& params = item["params"];
  return {HyenaKind::medium_fir, input("h"), input("bias"),
          medium_decay_rates(params["groups"], params["log_r_min"], params["log_r_max"])};
}

/// The rows of a batch, laid end to end as documents.
at::Tensor as_pack(const at::Tensor& batch) {
  return batch.defined() ? batch.transpose(0, 1).flatten(1) : batch;
}

Gated inputs_in(const Json& item) {
  const auto input = [&](const char* name) { return as_pack(tensor_in(item["inputs"], name)); };
  if (input("v").defined()) return {input("x1"), input("x2"), input("v")};
  return {.v = input("x").defined() ? input("x") : input("u")};
}

at::Tensor tuned(const Gated& whole, const HyenaWeights& weights, const Layout& layout, bool by_all_to_all) {
  Tensors shards(layout.cp());
  on_ranks(layout.cp(), [&](const Rank& rank) {
    const Group& group = rank.world;
    const auto own = [&](const at::Tensor& x) {
      return x.defined() ? shard(pad(x.to(at::kFloat), 1, layout.packing(), 9), 1, layout, group.rank()) : x;
    };
    const Gated inputs{own(whole.x1), own(whole.x2), own(whole.v)};
    if (weights.kind == HyenaKind::long_modal) {
      const Modes modes = modes_of(weights, whole.v.size(0));
      shards[group.rank()] = by_all_to_all ? convolve_by_all_to_all(inputs, whole_modal(modes), layout, group)
                                           : modal_by_state(inputs, modes, layout, group);
      return;
    }
    const at::Tensor taps = fir_taps(weights, whole.v.size(0));
    shards[group.rank()] = by_all_to_all
                               ? convolve_by_all_to_all(inputs, whole_fir(taps), layout, group)
                               : fir_by_halo(inputs, taps, layout.chunks(group.rank()),
                                             plan_halo(layout, group.rank(), taps.size(1) - 1), group);
  });
  return trim(unshard(shards, 1, layout), 1, layout.packing());
}

void expect_everywhere(const Gated& inputs, const HyenaWeights& weights, const Ints& lengths,
                       const at::Tensor& expected) {
  for (const int cp : {1, 2, 3, 4, 8}) {
    for (const bool by_all_to_all : {false, true}) {
      const at::Tensor y =
          tuned(inputs, weights, Layout::of_documents(LayoutKind::zigzag, cp, lengths), by_all_to_all);
      EXPECT_LT(distance(y, expected), 32 * 0x1p-23 * magnitude(expected))
          << "CP " << cp << ", all-to-all " << by_all_to_all;
    }
  }
}

TEST(Hyena, OperatorsAreEvo2s) {
  for (const char* op : {"short_conv", "fftconv", "gated_short", "gated_medium", "gated_long"}) {
    for (const Json& item : golden("hyena_ops", "op", op)) {
      SCOPED_TRACE(item["name"].get<std::string>());
      const Gated inputs = inputs_in(item);
      const at::Tensor y = tensor_in(item["outputs"], "y");
      expect_everywhere(inputs, weights_in(item), Ints(y.size(0), y.size(2)), as_pack(y));
      const Gated first_row{inputs.x1, inputs.x2, inputs.v.narrow(1, 0, y.size(2))};
      EXPECT_LT(distance(reference::hyena(first_row, weights_in(item)), y[0]), 1e-12);
    }
  }
}

TEST(Hyena, FiltersAreEvo2s) {
  for (const char* op : {"explicit_filter", "modal_filter"}) {
    for (const Json& item : golden("hyena_ops", "op", op)) {
      SCOPED_TRACE(item["name"].get<std::string>());
      const at::Tensor filter = tensor_in(item["outputs"], "filter");
      EXPECT_LT(distance(reference::hyena_filter(weights_in(item), filter.size(1)), filter), 1e-12);
      const at::Tensor impulse = at::zeros_like(filter);
      impulse.select(1, 0).fill_(1);
      expect_everywhere({.v = impulse}, weights_in(item), {filter.size(1)}, filter);
    }
  }
}

TEST(Hyena, AFilterLongerThanTheSequenceDoesNotWrapAsUpstreamDoes) {
  const Json item = golden("hyena_ops", "op", "gated_medium_upstream_wraparound").front();
  const Gated inputs = inputs_in(item);
  const at::Tensor filter = tensor_in(item["outputs"], "filter").repeat_interleave(2, 0);
  const at::Tensor z = inputs.input();
  const at::Tensor direct = at::conv1d(at::constant_pad_nd(z, {31, 0}), filter.flip(1).unsqueeze(1), {}, 1,
                                       at::IntArrayRef{0}, 1, 4);
  const at::Tensor expected = inputs.x1 * (direct + weights_in(item).bias.unsqueeze(1) * z);
  EXPECT_GT(distance(tensor_in(item["outputs"], "y")[0], expected), 0.1);
  EXPECT_LT(distance(reference::hyena(inputs, weights_in(item)), expected), 1e-12);
  expect_everywhere(inputs, weights_in(item), {16}, expected);
}

TEST(Hyena, NothingLeaksFromTheFutureOrAnotherDocument) {
  const Layout layout = Layout::of_documents(LayoutKind::zigzag, 3, {50, 201, 33});
  Random random(1);
  for (const HyenaKind kind : {HyenaKind::short_fir, HyenaKind::medium_fir, HyenaKind::long_modal}) {
    const HyenaWeights weights = random.hyena_weights(kind, 4, 2);
    const at::Tensor v = random.normal({4, 284});
    const at::Tensor disturbed = v.clone();
    disturbed.narrow(1, 150, 101).add_(1e6);
    for (const bool by_all_to_all : {false, true}) {
      const at::Tensor changed = (tuned({.v = v}, weights, layout, by_all_to_all) !=
                                  tuned({.v = disturbed}, weights, layout, by_all_to_all))
                                     .any(0);
      EXPECT_TRUE(changed.nonzero().flatten().equal(at::arange(150, 251)));
    }
  }
}

TEST(Hyena, AZigzagHaloComesFromBothNeighbours) {
  const HaloPlan plan = plan_halo(Layout::of_documents(LayoutKind::zigzag, 4, {80}), 1, 6);
  ASSERT_EQ(plan.receives.size(), 2);
  EXPECT_EQ(plan.receives[0].peer, 0);
  EXPECT_EQ(plan.receives[1].peer, 2);
  EXPECT_THAT(plan.columns, ElementsAre(Range{0, 6}, Range{6, 6}));
  // The late chunk's tail goes to rank 0, and the early one's to rank 2.
  EXPECT_THAT(plan.sent_slots, ElementsAre(14, 15, 16, 17, 18, 19, 4, 5, 6, 7, 8, 9));
}

TEST(Hyena, ASlowModeStaysExactOverAMillionTokens) {
  constexpr int64_t kTokens = 1 << 20;
  constexpr double kRate = 1e-6;
  const HyenaWeights weights{HyenaKind::long_modal,
                             at::tensor({std::log(kRate), 0.0, kRate}, at::kDouble).view({1, 3, 1})};
  const at::Tensor expected =
      kRate * (-kRate * at::arange(1, kTokens + 1, at::kDouble)).expm1() / std::expm1(-kRate);
  for (const int cp : {1, 8}) {
    const at::Tensor y = tuned({.v = at::ones({1, kTokens})}, weights,
                               Layout::of_documents(LayoutKind::zigzag, cp, {kTokens}), false);
    EXPECT_LT(distance(y[0], expected), 1e-6);
  }
}

}  // namespace
}  // namespace cplab
