// The judge must catch what is wrong as surely as it passes what is right.
#include "tests/helpers.hpp"

namespace cplab {
namespace {

Trial with_hooks(const std::function<void(Hooks&)>& change, const char* model = "llama-tiny") {
  Hooks hooks;
  change(hooks);
  return trial_of({{"model", model}, {"cp", 3}, {"lengths", {60}}, {"global_batch", 2}}, hooks);
}

void expect_outcome(const Trial& trial, Outcome outcome, const std::string& message) {
  EXPECT_EQ(name_of(trial.outcome), name_of(outcome));
  EXPECT_THAT(trial.message, HasSubstr(message));
}

TEST(Judge, TheToleranceIsFourPlainErrorsPlusAFloor) {
  const at::Tensor reference = at::tensor({2.0, -8.0}, at::kDouble);
  EXPECT_EQ(expectation(reference, reference + 0.25, DType::float32).tolerance, 1 + 32 * 8 * 0x1p-23);
  EXPECT_EQ(expectation(reference, reference, DType::bfloat16).tolerance, 4 * 8 * 0x1p-7);
  EXPECT_EQ(expectation(reference, reference * INFINITY, DType::float16, 1).tolerance, 4 * 0x1p-10);
}

TEST(Judge, NanNeverMatches) {
  const at::Tensor nan = at::tensor({1.0, std::nan("")}, at::kDouble);
  TensorCheck check{.name = "x", .tolerance = INFINITY};
  check.add({"x", nan, index_tensor({0, 1})}, 5, nan);
  check.add({"x", at::zeros({1}), index_tensor({0})}, 6, nan);
  EXPECT_FALSE(check.passed());
  EXPECT_EQ(check.describe(), "x is NaN at token 1 on rank 5");
}

TEST(Judge, OneWrongPositionIsFoundAtItsLayerRankAndToken) {
  const Trial trial = with_hooks([](Hooks& hooks) {
    hooks.edit_plan = [](Plan& plan, const Place& place) {
      plan.positions.back() += place.cp.rank() == 0 ? 1 : 0;
    };
  });
  expect_outcome(trial, Outcome::mismatch, "layer0.mixer is off by");
  const TensorCheck& check = *trial.judgement.value().first_failure();
  EXPECT_EQ(check.rank, 0);
  EXPECT_EQ(check.token.value() % 60, 59);
}

TEST(Judge, AFaultInTheBackwardPassAloneShowsInAGradient) {
  expect_outcome(with_hooks([](Hooks& hooks) {
                   hooks.attention.backward = [](const Qkv& inputs, const Bundle& bundle,
                                                 const Partial& result, const at::Tensor& grad) {
                     return flash_backward(inputs, bundle, result, grad * 1.001);
                   };
                 }),
                 Outcome::mismatch, "layer1.mixer_input_grad is off");
}

TEST(Judge, ALocalTokenCountShowsInTheLoss) {
  expect_outcome(with_hooks([](Hooks& hooks) {
                   hooks.edit_plan = [](Plan& plan, const Place& /*place*/) { plan.loss_weight *= 3; };
                 }),
                 Outcome::mismatch, "loss is off by");
}

TEST(Judge, ANanIsItsOwnOutcome) {
  expect_outcome(with_hooks([](Hooks& hooks) {
                   hooks.attention.merge = [](const Partial& running, const Partial& /*block*/) {
                     running.out.fill_(NAN);
                   };
                 }),
                 Outcome::nan, "layer0.mixer is NaN");
}

TEST(Judge, AMissingMicrobatchBreaksAnInvariant) {
  expect_outcome(with_hooks([](Hooks& hooks) {
                   hooks.count_microbatches = [](const MicrobatchRegistry& /*registry*/) { return 1; };
                 }),
                 Outcome::mismatch, "consumed 1 of its 2 samples");
}

TEST(Judge, ATokenHeldTwiceBreaksAnInvariant) {
  expect_outcome(with_hooks([](Hooks& hooks) {
                   hooks.shard = [](const Batch& batch, const Scenario& scenario, const Place& place) {
                     return shard_batch(batch, scenario.layout, 3, place.cp.rank() % 2);
                   };
                 }),
                 Outcome::mismatch, "token 0, is held 2 times");
}

TEST(Judge, ALayerThatNeverRanBreaksAnInvariant) {
  expect_outcome(with_hooks([](Hooks& hooks) {
                   hooks.edit_plan = [](Plan& plan, const Place& /*place*/) { plan.layers.count = 1; };
                 }),
                 Outcome::mismatch, "layer1.mixer was not computed");
}

TEST(Judge, ARankThatSkipsARingStepHangs) {
  expect_outcome(with_hooks([](Hooks& hooks) {
                   hooks.edit_plan = [](Plan& plan, const Place& place) {
                     plan.attention.steps.resize(place.cp.rank() == 1 ? 2 : 3);
                   };
                 }),
                 Outcome::hang, "no rank can go on");
}

TEST(Judge, RoutingIsCheckedApartFromTheOutput) {
  const Job job(scenario_from({{"model", "moe-tiny"}, {"lengths", {12}}}));
  std::vector<Observation> seen(1);
  on_ranks(1, [&](const Rank& rank) { run_step(job, {}, rank, seen.data()); });
  Judge judge(job);
  ASSERT_TRUE(judge(seen).passed());

  const at::Tensor choices = std::ranges::find(seen[0].fragments, "layer1.experts", &Fragment::name)->values;
  choices[7].add_(3).remainder_(8);
  EXPECT_THAT(judge(seen).describe(), AllOf(HasSubstr("layer1.experts is off"), HasSubstr("token 7")));
}

}  // namespace
}  // namespace cplab
