#include "tests/step/scenarios.hpp"

namespace cplab {
namespace {

RC_GTEST_PROP(Step, Evo2MatchesTheReference, ()) {
  check_any("evo2-tiny");
}
RC_GTEST_PROP(Step, LlamaMatchesTheReference, ()) {
  check_any("llama-tiny");
}
RC_GTEST_PROP(Step, MambaHybridMatchesTheReference, ()) {
  check_any("mamba-hybrid-tiny");
}
RC_GTEST_PROP(Step, MoeMatchesTheReference, ()) {
  check_any("moe-tiny");
}

TEST(Step, AMicrobatchMayBeEmpty) {
  for (const std::string_view model : names_of(ModelKind{})) {
    for (const char* mixers : {"upstream", "local"}) {
      const Trial trial = trial_of({{"model", model},
                                    {"cp", 2},
                                    {"dp", 2},
                                    {"lengths", {0, 5}},
                                    {"micro_batch", 1},
                                    {"mixers", mixers}});
      EXPECT_EQ(trial.outcome, Outcome::pass) << model << ": " << trial.message;
    }
  }
}

TEST(Step, EveryTapLossAndGradientIsJudged) {
  const Trial trial =
      trial_of({{"model", "moe-tiny"}, {"cp", 2}, {"ep", 2}, {"lengths", {9}}, {"layers", "*"}});
  std::vector<std::string> names;
  for (const TensorCheck& check : trial.judgement.value().checks) names.push_back(check.name);
  EXPECT_THAT(names,
              ElementsAre("embedding", "layer0.mixer", "layer0.experts", "layer0.output", "log_probs", "loss",
                          "balancing_loss", "grad.embedding", "grad.final_norm", "grad.layer0.down",
                          "grad.layer0.mixer_in", "grad.layer0.mixer_norm", "grad.layer0.mixer_out",
                          "grad.layer0.mlp_norm", "grad.layer0.router", "grad.layer0.up"));
}

TEST(Step, Evo2UsesHalosForShortFiltersAndAllToAllForTheRest) {
  const Trial trial = trial_of(
      {{"model", "evo2-tiny"}, {"task", "predict"}, {"cp", 2}, {"lengths", {64}}, {"layers", "SDH"}});
  std::string calls;
  for (const CallRecord& call : trial.ranks[0].log.calls) calls += name_of(call.operation) + " ";
  EXPECT_EQ(calls,
            "exchange exchange exchange all_to_all all_to_all exchange all_to_all all_to_all all_gather "
            "all_reduce ");
}

TEST(Step, ARunRepeatsBitForBit) {
  const Json keys{{"model", "moe-tiny"}, {"cp", 4}, {"ep", 4}, {"dp", 2}, {"lengths", {77}}};
  const auto errors = [&] {
    std::vector<double> all;
    const Trial trial = trial_of(keys);
    for (const TensorCheck& check : trial.judgement.value().checks) all.push_back(check.max_error);
    return all;
  };
  EXPECT_EQ(errors(), errors());
}

}  // namespace
}  // namespace cplab
