// The driver of the reference, on operators small enough to work out by hand.
#include "step/reference/driver.hpp"

#include "tests/helpers.hpp"

namespace cplab {
namespace {

TEST(ReferenceDriver, EachDocumentRunsAloneAndAWeightsGradientIsTheirSum) {
  const reference::Computation computation{.inputs = {{"x", at::arange(1, 6, at::kFloat).view({1, 5}), 1},
                                                      {"weight", at::full({1}, 2, at::kFloat)},
                                                      {"offset", at::ones({1}), std::nullopt, true},
                                                      {"unused", at::ones({2})}},
                                           .lengths = {2, 0, 3},
                                           .backward = true};
  const reference::Expectations expected = reference::operator_expectations(
      computation, [](const Tensors& own) { return own[0].cumsum(1) * own[1] + own[2]; }, at::ones({5, 1}),
      at::kCPU);
  EXPECT_EQ(expected.at("output").reference.sizes().vec(), Ints({5, 1}));
  EXPECT_THAT(values_of(expected.at("output").reference), ElementsAre(3, 7, 7, 15, 25));
  EXPECT_THAT(values_of(expected.at("grad.x").reference), ElementsAre(4, 2, 6, 4, 2));
  EXPECT_THAT(values_of(expected.at("grad.weight").reference), ElementsAre(1 + 3 + 3 + 7 + 12));
  EXPECT_THAT(values_of(expected.at("grad.unused").reference), ElementsAre(0, 0));
  EXPECT_FALSE(expected.contains("grad.offset"));
}

TEST(ReferenceDriver, ThePlainRunRoundsWithinADocumentButNotInTheSumOverDocuments) {
  // bfloat16 rounds 257 to 256. That is an error of 1 in the output, and would be one in a sum of 257 ones.
  const at::Tensor ones = at::ones({257}, at::kBFloat16);
  const reference::Computation computation{
      .inputs = {{"x", ones, 0}, {"bias", at::full({1}, 256, at::kBFloat16)}},
      .lengths = Ints(257, 1),
      .dtype = DType::bfloat16,
      .backward = true};
  const reference::Expectations expected = reference::operator_expectations(
      computation, [](const Tensors& own) { return own[0] + own[1]; }, ones, at::kCPU);
  const double floor = 4 * 0x1p-7 * 257;
  EXPECT_EQ(expected.at("output").tolerance, 4 * 1 + floor);
  EXPECT_EQ(expected.at("grad.bias").tolerance, floor);
}

TEST(ReferenceDriver, AGradientOfZeroCanTakeItsScaleFromTheOthers) {
  const at::Tensor ones = at::ones({1});
  for (const bool shared : {false, true}) {
    const reference::Computation computation{.inputs = {{"q", ones, 0}, {"v", ones, 0}},
                                             .lengths = {1},
                                             .backward = true,
                                             .gradients_share_scale = shared};
    const reference::Expectations expected = reference::operator_expectations(
        computation, [](const Tensors& own) { return 0 * own[0] + 8 * own[1]; }, ones, at::kCPU);
    EXPECT_EQ(expected.at("grad.q").tolerance, shared ? 32 * 0x1p-23 * 8 : 0);
  }
}

}  // namespace
}  // namespace cplab
