// Where each fault is said to be, against where the arithmetic of its scenario puts it.
#include "repro/catalogue.hpp"
#include "repro/faults/faults.hpp"
#include "repro/trial_json.hpp"
#include "tests/helpers.hpp"

namespace cplab {
namespace {

Trial broken_run(const std::string& id, const std::vector<std::string>& settings = {}) {
  const Case item = changed(select_cases({id}).front(), {settings});
  return trial_of(to_json(item.broken_scenario()), hooks_with(item.faults));
}

/// The members of `where` that `expected` has.
void expect_place(const Trial& trial, const Json& expected) {
  ASSERT_TRUE(trial.location.has_value()) << trial.message;
  const Json where = to_json(trial.location.value());
  for (const auto& [key, value] : expected.items()) EXPECT_EQ(where.at(key), value) << key << " of " << where;
}

Json forward(const char* tensor, int64_t token, int rank) {
  return {{"pass", "forward"}, {"tensor", tensor}, {"token", token}, {"rank", rank}};
}

Json backward(const char* tensor, int64_t token, int rank) {
  Json place = forward(tensor, token, rank);
  place["pass"] = "backward";
  return place;
}

TEST(Places, OfFaultsInAttention) {
  // The first token with a key beyond its window, and all after it.
  const Trial window = broken_run("accelerate-window-dropped", {"lengths=64", "window=20"});
  expect_place(window, forward("layer0.mixer", 20, 1));
  expect_place(window, {{"stage", "mixer"}, {"layer", 0}, {"wrong_tokens", 44}});
  // Rank 0's early chunk has its true positions, and needs no other rank's keys.
  expect_place(broken_run("torchtitan-unsharded-rope", {"lengths=48", "cp=3"}),
               forward("layer0.mixer", 8, 1));
  expect_place(broken_run("pytorch-sdpa-not-patched", {"lengths=48", "cp=3"}), forward("layer0.mixer", 8, 1));
  // Rank 3 holds chunks 3 and 4 of 88, and loses the last two tokens of those.
  expect_place(broken_run("te-tail-padding"), forward("layer0.mixer", 5 * 88 - 2, 3));
  // The second document's first four rows of the table are right.
  expect_place(broken_run("megatron-packed-rope"),
               {{"token", 8}, {"document", 1}, {"position", 4}, {"rank", 1}});
  expect_place(broken_run("axolotl-ring-ignores-documents", {"lengths=9,30"}),
               {{"token", 9}, {"document", 1}, {"position", 0}, {"rank", 0}, {"wrong_tokens", 30}});
}

TEST(Places, OfFaultsInConvolutionsAndScans) {
  // Two Mamba layers behind attention, on the second pipeline stage.
  const Trial halo =
      broken_run("prime-rl-missing-halo", {"dtype=float32", "lengths=16", "layers=**MM", "pp=2"});
  expect_place(halo, forward("layer2.mixer", 8, 3));
  expect_place(halo, {{"layer", 2}, {"pipeline_stage", 1}});
  EXPECT_EQ(
      halo.location.value().text,
      "forward, in layer 2's mixer (Mamba-2), on rank 3 (pipeline stage 1), at token 8: layer2.mixer is the "
      "first to depart, at 8 of 16 tokens");
  expect_place(broken_run("prime-rl-mamba-leak"), forward("layer0.mixer", 2, 0));
  // Only the last token has no later one to leak from.
  expect_place(broken_run("evo2-fft-wrap-around", {"lengths=8"}),
               {{"tensor", "layer1.mixer"}, {"token", 0}, {"wrong_tokens", 7}});
}

TEST(Places, OfFaultsInBatchesAndResults) {
  expect_place(broken_run("te-dropped-tokens"), {{"stage", "shard"}, {"token", 4}, {"tensor", nullptr}});
  expect_place(broken_run("transformers-label-shift"),
               {{"stage", "head"}, {"token", 3}, {"rank", 0}, {"wrong_tokens", 1}});
  expect_place(broken_run("evo2-gather-wrong-group", {"lengths=16"}),
               {{"stage", "gather"}, {"tensor", "log_probs"}});
  expect_place(broken_run("axolotl-cp-as-replicas"), {{"stage", "batching"}, {"rank", 0}});
  // An error is where it was thrown: on the first rank whose chunk is past the sample's end.
  expect_place(broken_run("verl-short-sample"), {{"stage", "shard"}, {"rank", 2}, {"pipeline_stage", 0}});
  expect_place(broken_run("pytorch-non-causal-ring", {"layers=*S"}),
               {{"pass", "backward"}, {"stage", "mixer"}, {"layer", 0}});
}

TEST(Places, OfFaultsInTheBackwardPassAlone) {
  // The backward pass comes to the last attention layer first.
  const Trial keys = broken_run("diffusers-stale-keys", {"layers=**S", "lengths=16"});
  expect_place(keys, backward("layer1.mixer_input_grad", 0, 0));
  EXPECT_THAT(keys.location.value().text,
              testing::StartsWith("backward only, in layer 1's mixer (attention)"));
  // Nothing comes back to the last chunk from another rank.
  expect_place(broken_run("slime-gather-gradient", {"lengths=16"}),
               {{"tensor", "layer0.mixer_input_grad"}, {"wrong_tokens", 12}});
  expect_place(broken_run("megatron-shard-means"), backward("log_probs_grad", 63, 0));
  expect_place(broken_run("megatron-loss-times-cp", {"lengths=16", "prompt=3"}),
               backward("log_probs_grad", 3, 1));
  expect_place(broken_run("verl-moe-aux-gradients", {"lengths=16"}),
               {{"pass", "backward"}, {"stage", "mlp"}, {"layer", 1}});
}

TEST(Places, OfTheFirstNan) {
  // Before the sum that gives it to every rank. Under zigzag the last rank's tokens end first.
  expect_place(broken_run("axolotl-masked-shard-nan", {"layout=zigzag", "prompt=200"}),
               {{"tensor", "loss"}, {"rank", 1}});
  expect_place(broken_run("flash-attention-empty-lse", {"layers=S*"}), forward("layer1.mixer", 0, 0));
  // Padding is not judged, so the first tensor to fail is the loss.
  const Trial padding = broken_run("bridge-nan-at-padding", {"lengths=7"});
  EXPECT_THAT(padding.message, HasSubstr("loss is NaN"));
  EXPECT_THAT(padding.location.value().text,
              HasSubstr("on rank 0: the first NaN is in layer0.mixer, at padding"));
}

TEST(Places, OfAHangThatTheOthersWaitOutInTheFinalSum) {
  expect_place(broken_run("art-extra-warm-up", {"lengths=64", "layers=S", "layout=contiguous"}),
               {{"rank", 3}, {"stage", "mixer"}});
}

TEST(Places, OfAHang) {
  const Trial trial = broken_run("art-extra-warm-up", {"lengths=16,40"});
  const Stall first = trial.location.value().stall.value();
  // Each microbatch makes four all-to-alls and a gather.
  EXPECT_EQ(first.number, 6);
  EXPECT_EQ(first.peer, 3);
  EXPECT_EQ(first.call, "all_to_all [10, 1, 4] on cp");
  EXPECT_EQ(first.peer_call, "all_to_all [4, 1, 4] on cp");
  for (const RankOutcome& rank : trial.ranks)
    EXPECT_EQ(rank.stall.value().call, rank.rank == 3 ? first.peer_call : first.call);
}

}  // namespace
}  // namespace cplab
