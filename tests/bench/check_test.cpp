// The check of a row: what it samples, and how much memory it takes.
#include "bench/problem.hpp"
#include "bench/sampling.hpp"
#include "step/reference/operators.hpp"
#include "tests/bench/rows.hpp"

namespace cplab::bench {
namespace {

/// Returns the reference's peak memory for a row.
int64_t reference_peak(const Row& row) {
  Problem problem(dynamic_cast<const KernelOperator&>(*row.op), row, 0);
  const auto meter = std::make_shared<MemoryMeter>();
  const auto before = exchange_meter(meter);
  problem.expected(at::kCPU);
  exchange_meter(before);
  return meter->peak_bytes();
}

Operators kernel_operators() {
  return operators_where(
      [](const Operator& op) { return dynamic_cast<const KernelOperator*>(&op) != nullptr; });
}

TEST(Check, TheReferenceStaysWithinItsEstimate) {
  for (const Operator* op : kernel_operators()) {
    for (const Pass pass : {Pass::forward, Pass::forward_backward}) {
      const bool is_wide = op == operators::attention() || op == operators::mamba2();
      Row row = row_of(op, std::nullopt, 1, {is_wide ? 8200 : 32'800});
      row.pass = pass;
      row.shape = {.heads = 2, .kv_heads = 1, .head_dim = 64, .channels = 4, .state_size = 32};
      row.shape.groups = op == operators::mamba2() ? 1 : 4;
      row.shape.mask = {MaskKind::window, 100};
      if (row.skip_reason()) continue;
      EXPECT_THAT(real(reference_peak(row)) / sample_of(row).reference_bytes,
                  AllOf(testing::Le(0.9), testing::Ge(0.3)))
          << row.name();
    }
  }
}

TEST(Check, MambasEstimateHoldsWhereBAndCOutweighTheHead) {
  for (const Pass pass : {Pass::forward, Pass::forward_backward}) {
    Row row = row_of(operators::mamba2(), std::nullopt, 1, {8200});
    row.pass = pass;
    row.shape = {.heads = 1, .head_dim = 64, .state_size = 128};
    EXPECT_THAT(real(reference_peak(row)) / sample_of(row).reference_bytes,
                AllOf(testing::Le(0.9), testing::Ge(0.3)))
        << row.name();
  }
}

TEST(Check, TheSampleOfARealShapeFitsBesideTheRow) {
  for (const Operator* op : kernel_operators()) {
    for (const int64_t length : {4096, 1 << 17, 1 << 20}) {
      for (const Pass pass : {Pass::forward, Pass::forward_backward}) {
        const Row row{
            .op = op,
            .seq_len = length,
            .pass = pass,
            .shape = {
                .heads = 8, .kv_heads = 1, .head_dim = 64, .channels = 512, .groups = 1, .state_size = 128}};
        const double own = problem_bytes(row) * (row.backward() ? 2 : 1);
        // The check also holds the whole problem.
        EXPECT_LE(problem_bytes(row) + sample_of(row).reference_bytes, 3 * own + 0x1p30) << row.name();
      }
    }
  }
}

TEST(Check, AUnitThatIsTooLargeIsSampledByItsLanes) {
  Row row = row_of(operators::hyena_medium(), Strategy::halo, 3, {20'001});
  row.shape.channels = 128;
  row.shape.groups = 1;
  const CheckedStep checked = run_checked_step(row);
  EXPECT_EQ(checked.failure, std::nullopt);
  EXPECT_THAT(checked.coverage, testing::MatchesRegex("every token of [0-9][0-9] of 128 channels"));
  EXPECT_THAT(checked.checks, testing::Contains(testing::Field(&TensorCheck::name, "grad.filter")));
}

TEST(Check, MambasSegmentsGiveWhatItsDefinitionGives) {
  Random random(3);
  const Mamba2Weights drawn = random.mamba_weights(4, 32, 2, 64);
  Tensors all{random.normal({301, 4, 32}),
              random.normal({301, 2, 128}),
              random.normal({301, 4}),
              drawn.x_conv,
              drawn.bc_conv,
              drawn.heads};
  for (at::Tensor& tensor : all) tensor = tensor.to(at::kDouble).requires_grad_();
  const at::Tensor grad = random.normal({301, 4, 32}).to(at::kDouble);
  const auto results = [&](const auto& way) {
    const at::Tensor y = way({all[0], all[1], all[2]}, {all[3], all[4], all[5]});
    y.backward(grad);
    Tensors found{y.detach()};
    for (const at::Tensor& tensor : all) found.push_back(std::exchange(tensor.mutable_grad(), at::Tensor()));
    return found;
  };
  const Tensors by_segments = results(reference::mamba);
  const Tensors by_tokens = results(reference::mamba_by_tokens);
  EXPECT_FALSE(by_segments[0].equal(by_tokens[0]));  // They round differently, so each has run.
  for (size_t i = 0; i < by_tokens.size(); ++i)
    EXPECT_LT(distance(by_segments[i], by_tokens[i]), 1e-12 * magnitude(by_tokens[i])) << i;
}

}  // namespace
}  // namespace cplab::bench
