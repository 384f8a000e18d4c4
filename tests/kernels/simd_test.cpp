#include "kernels/simd/dispatch.hpp"
#include "step/random.hpp"
#include "tests/helpers.hpp"

namespace cplab {
namespace {

using simd::kSide;

float* floats(const at::Tensor& tensor) {
  return tensor.data_ptr<float>();
}

/// Every build that this processor can run, the portable one among them, against LibTorch in float64.
class Simd : public testing::TestWithParam<const simd::Primitives*> {
 protected:
  static constexpr int64_t kCount = 3 * simd::kBlock;
  const simd::Primitives* simd_ = GetParam();
  Random random_{1};
};

TEST_P(Simd, ElementwiseLoopsStopAtTheirEnd) {
  for (const int64_t n : {0, 1, 15, 16, 67}) {
    const at::Tensor a = random_.normal({n + 1});
    const at::Tensor b = random_.normal({n + 1});
    const at::Tensor out = at::zeros({n + 1});
    simd_->multiply(floats(out), floats(a), floats(b), n, simd::Destination::cache);
    simd_->blend(floats(out), 0.25F, floats(b), 2, n);
    EXPECT_LT(distance(out.narrow(0, 0, n), (a * b / 4 + 2 * b).narrow(0, 0, n)), 1e-6);
    EXPECT_EQ(out[n].item<float>(), 0);
  }
}

TEST_P(Simd, CorrelationAndItsGradientHoldForAnyTaps) {
  for (const int64_t k : {1, 3, 7, 8, 33, 128, 150}) {
    const at::Tensor in = random_.normal({kCount + k + simd::kBlock});
    const at::Tensor windows = in.to(at::kDouble).unfold(0, k, 1).narrow(0, 0, kCount);
    const at::Tensor taps = random_.normal({k});
    const at::Tensor out = at::empty({kCount});
    simd_->correlate(floats(out), floats(in), floats(taps), k, kCount);
    EXPECT_LT(distance(out, windows.mv(taps.to(at::kDouble))), 5e-5) << k;

    const at::Tensor weights = random_.normal({kCount});
    const at::Tensor sums = at::ones({k}, at::kDouble);
    simd_->sum_lags(sums.data_ptr<double>(), floats(in), floats(weights), k, kCount);
    EXPECT_LT(distance(sums, 1 + windows.t().mv(weights.to(at::kDouble))), 5e-5) << k;
  }
}

TEST_P(Simd, BypassingTheCachesTakesAnyAlignment) {
  const at::Tensor a = random_.normal({100});
  for (int64_t offset = 0; offset < simd::kLine; ++offset) {
    const at::Tensor out = at::zeros({200});
    simd_->multiply(floats(out) + offset, floats(a), floats(a), 100, simd::Destination::memory);
    EXPECT_TRUE(out.equal(at::constant_pad_nd(a * a, {offset, 100 - offset})));
  }
}

TEST_P(Simd, TheFusedCorrelationAppliesItsGates) {
  constexpr int64_t kLong = 2 * simd::kWindow + simd::kBlock;
  for (const int64_t k : {1, 3, 4, 7, 128}) {
    const Tensors x = random_.normal({3, kLong}).unbind();
    const at::Tensor taps = random_.normal({k});
    const at::Tensor before = random_.normal({k - 1});
    for (const bool gates : {false, true}) {
      const at::Tensor y = at::empty({kLong});
      simd_->gated_correlate(
          {floats(y), gates ? floats(x[0]) : nullptr, gates ? floats(x[1]) : nullptr, floats(x[2])},
          floats(at::constant_pad_nd(before, {0, simd::kWindow + 1})), floats(taps), k, kLong,
          gates ? simd::Destination::memory : simd::Destination::cache);
      const at::Tensor convolved = at::cat({before, gates ? x[1] * x[2] : x[2]})
                                       .to(at::kDouble)
                                       .unfold(0, k, 1)
                                       .mv(taps.to(at::kDouble));
      EXPECT_LT(distance(y, gates ? x[0] * convolved : convolved), 1e-4) << k;
    }
  }
}

TEST_P(Simd, SmallMatrixProductsHold) {
  const at::Tensor a = random_.normal({kCount / kSide, kSide});
  const at::Tensor b = random_.normal(a.sizes());
  const at::Tensor matrix = random_.normal({kSide, kSide});
  const at::Tensor out = at::ones_like(a);
  simd_->multiply_rows(floats(out), floats(a), floats(matrix), kCount, false);
  simd_->multiply_rows(floats(out), floats(b), floats(matrix), kCount, true);
  EXPECT_LT(distance(out, (a.to(at::kDouble) + b).mm(matrix.to(at::kDouble))), 2e-5);

  const at::Tensor outer = at::ones({kSide, kSide}, at::kDouble);
  const at::Tensor diagonal = at::ones({kSide}, at::kDouble);
  simd_->sum_outer(outer.data_ptr<double>(), floats(a), floats(b), kCount);
  simd_->sum_products(diagonal.data_ptr<double>(), floats(a), floats(b), kCount);
  EXPECT_LT(distance(outer, 1 + a.t().to(at::kDouble).mm(b.to(at::kDouble))), 2e-5);
  EXPECT_LT(distance(diagonal, outer.diag()), 2e-5);
}

TEST_P(Simd, AStreamedCopyStopsAtBothEnds) {
  const at::Tensor bytes = random_.integers({400}, 100).to(at::kChar);
  for (const int64_t first : {0, 1, 63}) {
    for (const int64_t count : {0, 5, 64, 300}) {
      const at::Tensor out = at::zeros({400}, at::kChar);
      simd_->stream_bytes(static_cast<char*>(out.data_ptr()) + first,
                          static_cast<char*>(bytes.data_ptr()) + 2, count);
      EXPECT_TRUE(out.equal(at::constant_pad_nd(bytes.narrow(0, 2, count), {first, 400 - first - count})));
    }
  }
}

TEST_P(Simd, AScaledOuterProductLeavesOutRowsOfScaleZero) {
  const at::Tensor a = random_.normal({kCount / kSide, kSide});
  const at::Tensor gate = random_.normal({kCount / kSide, kSide});
  const at::Tensor values = random_.normal({kCount / kSide, kSide});
  const at::Tensor scratch = at::empty({kCount});
  for (const int64_t rows : {0, 5, 16}) {
    const at::Tensor scales = (at::arange(kSide) < rows) * random_.uniform({kSide}, 0.5, 1).to(at::kDouble);
    const at::Tensor sums = at::ones({kSide, kSide}, at::kDouble);
    simd_->sum_scaled_outer(sums.data_ptr<double>(), scales.data_ptr<double>(), floats(a),
                            {floats(gate), floats(values), floats(scratch), kCount}, kCount);
    EXPECT_LT(
        distance(sums, 1 + scales.unsqueeze(1) * a.t().to(at::kDouble).mm((gate * values).to(at::kDouble))),
        2e-5);
  }
}

TEST_P(Simd, TheScanRunsEitherWay) {
  const at::Tensor decay = random_.uniform({kSide}, 0, 1).to(at::kDouble);
  const at::Tensor start = random_.normal({kSide}).to(at::kDouble);
  const at::Tensor given = random_.normal({2, kSide});
  for (const int64_t first : {0, 1}) {
    const at::Tensor rows = given.clone();
    const at::Tensor state = start.clone();
    simd_->scan(floats(rows[first]), 2, first == 0 ? kSide : -kSide, state.data_ptr<double>(),
                decay.data_ptr<double>());
    const at::Tensor middle = decay * start + given[first];
    EXPECT_LT(distance(rows[first], start), 1e-6);
    EXPECT_LT(distance(rows[1 - first], middle), 1e-6);
    EXPECT_LT(distance(state, decay * middle + given[1 - first]), 1e-14);
  }
}

INSTANTIATE_TEST_SUITE_P(Builds, Simd, testing::ValuesIn(simd::supported()),
                         [](const auto& build) { return build.param->name; });

}  // namespace
}  // namespace cplab
