// Reading launches as people write them, and the rules that they are held to.
#include "diagnose/launch/rules.hpp"
#include "diagnose/launch/sources.hpp"
#include "repro/catalogue.hpp"
#include "support/yaml.hpp"
#include "tests/helpers.hpp"

namespace cplab::preflight {
namespace {

using Texts = std::vector<std::string>;

Settings script(const std::string& text, const Given& given = {}) {
  return read_script(text, "job.sh", given);
}

/// Each finding as "error rule", "warning rule" or "unchecked rule".
Texts findings_of(const Settings& settings) {
  static const std::vector<Case> kCases = built_in_cases();
  Texts found;
  for (const Finding& one : judge_launch(Launch(settings)).findings) {
    found.push_back((one.was_checked ? name_of(one.severity) : "unchecked") + " " + one.rule);
    EXPECT_TRUE(one.case_id.empty() || std::ranges::count(kCases, one.case_id, &Case::id) == 1)
        << one.case_id;
  }
  return found;
}

TEST(Scripts, EveryWayOfWritingTheCpSizeGivesIt) {
  for (const char* text : {
           "train.py --context-parallel-size 4",
           "train.py --context_parallel_size=4",
           "train.py\u00a0--context-parallel-size\u00a04",
           "train.py --CONTEXT-PARALLEL-SIZE 2 --context-parallel-size '4'",
           "train.py ++model.context_parallel_size=4",
           "train.py actor_rollout_ref.actor.megatron.context_parallel_size=4 "
           "actor_rollout_ref.ref.megatron.context_parallel_size=1",
           "train.py \\\r\n  --context-parallel-size \\\r\n  4 > log 2>&1 | tee x\r\n",
           "CP=4 # --context-parallel-size 8\ntrain.py --context-parallel-size $CP",
           "export A=2; declare -r B=\"${A}\"\ntrain.py --context-parallel-size $(( A * $B ))",
           "train.py --context-parallel-size ${CP:-${OTHER:-4}}",
           ": ${CP:=4}\ntrain.py --context-parallel-size \"$CP\"",
           "ARGS=(\n --lr 1 # a comment\n)\nARGS+=(--context-parallel-size 4)\ntrain.py \"${ARGS[@]}\"",
           "ARGS=\"--lr 1 \\\n --context-parallel-size 4\"\nif true; then ARGS=\"$ARGS --bf16\"; "
           "fi\ntrain.py $ARGS",
           "SIZES=(2 4)\ntrain.py `# the size` --context-parallel-size ${SIZES[1]}",
           "cmd='train.py --context-parallel-size 4'\necho $cmd --context-parallel-size 2\neval $cmd",
           "read -r -d '' cmd <<EOF\ncd /opt && train.py \\\n  +model.context_parallel_size=4\nEOF\nsrun "
           "bash -c \"${cmd}\"",
           "sbatch <<'END'\ntrain.py --context-parallel-size 4\nEND",
           "cat <<EOF\nit's not --context-parallel-size 2\nEOF\nprepare.py --seq-length 8\ntrain.py "
           "--context-parallel-size 4",
       })
    EXPECT_EQ(script(text).number(Key::cp), 4) << text;
}

TEST(Scripts, WhatOnlyRunningWouldTellIsUnresolvedUntilItIsGiven) {
  for (const char* start :
       {"", "CP=$(nproc)\n", "CP=`cat size`\n", "CP=2\n((CP *= 3))\n", "CP=2\nlong() { CP=8; }\n",
        "CP=2\nif [ $X ]; then CP=8; fi\n", "CP=2\ntest $X && CP=8\n", "for CP in 2 8; do\n",
        "case $X in\n a) CP=2;;\n b) CP=8;;\nesac\n"}) {
    const std::string text = std::string(start) + "train.py --context-parallel-size $CP --seq-length 12";
    EXPECT_THAT(script(text).unresolved, ElementsAre("CP")) << text;
    EXPECT_THAT(findings_of(script(text)), testing::Contains("unchecked sequence-length")) << text;
    EXPECT_THAT(findings_of(script(text, {{"CP", "4"}})), testing::Contains("error sequence-length")) << text;
  }
}

TEST(Scripts, AVariableThatMayHoldFlagsMakesAbsentSizesUnknown) {
  const char* text =
      "torchrun --nproc-per-node 2 pretrain_gpt.py --context-parallel-size 2 --seq-length 8 --bf16 "
      "$EXTRA_ARGS";
  EXPECT_THAT(findings_of(script(text)),
              testing::IsSupersetOf({"unchecked reading", "unchecked world-size"}));
  EXPECT_THAT(findings_of(script(text, {{"EXTRA_ARGS", ""}})), testing::IsEmpty());
}

TEST(Scripts, ABrokenContinuationIsReadAndRemarkedOn) {
  for (const char* gap : {" \\ \n", "\n", " \\\n\n", " \\\n# --bf16 \\\n"}) {
    const Settings settings = script(std::string("train.py --lr 1") + gap + "  --context-parallel-size 4");
    EXPECT_EQ(settings.number(Key::cp), 4) << gap;
    EXPECT_THAT(settings.remarks, ElementsAre(HasSubstr("no backslash joins it"))) << gap;
  }
}

TEST(Scripts, TheWorldComesFromTheLauncher) {
  for (const char* text :
       {"torchrun --nnodes 2 --nproc_per_node=8 train.py", "mpirun -np 16 python train.py",
        "#SBATCH --nodes=2 # was --nodes=1\n#SBATCH --ntasks-per-node=8\nsrun python train.py",
        "#SBATCH -N 2\n#SBATCH --ntasks-per-node=1\nsrun torchrun --nproc-per-node 8 train.py",
        "train.py trainer.devices=8 trainer.num_nodes=2", "NNODES=2 NPROC_PER_NODE=8 megatron sft"})
    EXPECT_EQ(Launch(script(text + std::string(" --context-parallel-size 2"))).world(), 16) << text;
  EXPECT_THROW(
      Launch(script("torchrun --nnodes 1:4 --nproc-per-node 8 train.py --context-parallel-size 2")).world(),
      Unknown);
}

TEST(Scripts, OneThatAShellWouldRefuseOrThatExplodesIsRefused) {
  EXPECT_THAT(refusal([] { script("a\nb \"c\nd"); }), HasSubstr("the \" on line 2 is never closed"));
  EXPECT_THAT(refusal([] { script("A=(1\n2"); }), HasSubstr("the ( on line 1 is never closed"));
  std::string doubling = "A=12345678\n";
  for (int i = 0; i < 40; ++i) doubling += "A=$A$A\n";
  EXPECT_THAT(refusal([&] { script(doubling); }), HasSubstr("too large"));
  EXPECT_THAT(refusal([] { script("A='eval $A'\neval $A"); }), HasSubstr("nested past the limit"));
}

TEST(Configs, KeysAreNestedAndInterpolated) {
  const Json config = parse_yaml(R"(
size: 4
trainer: {devices: 8, num_nodes: "${oc.env:NODES}"}
model:
  context_parallel_size: ${size}
  tensor_model_parallel_size: ${.context_parallel_size}
  micro_batch_size: 2
  data:
    train_ds: {micro_batch_size: 1, max_seq_length: "${model.encoder_seq_length}"}
    validation_ds: {micro_batch_size: 7}
  encoder_seq_length: 4096
)");
  const Settings settings = read_config(config, "job.yaml", {});
  EXPECT_EQ(settings.framework, Framework::nemo);
  EXPECT_THAT((std::vector{settings.number(Key::cp), settings.number(Key::tp),
                           settings.number(Key::micro_batch), settings.number(Key::seq_length)}),
              ElementsAre(4, 4, 1, 4096));
  EXPECT_THAT(settings.unresolved, ElementsAre("NODES"));
  EXPECT_EQ(Launch(read_config(config, "", {{"NODES", "2"}})).world(), 16);
}

TEST(Configs, AModelsOwnIsNotTheJobs) {
  const Settings model = read_config({{"num_attention_heads", 32}, {"max_length", 20}}, "config.json", {});
  EXPECT_FALSE(model.has_config);
  EXPECT_EQ(parse_yaml("a:\u00a01"), Json({{"a", 1}}));
  EXPECT_EQ(model.find(Key::seq_length), nullptr);
  EXPECT_THAT(refusal([] { parse_yaml(",a\n1,2"); }), HasSubstr("stray comma"));
}

TEST(Rules, EachBreaksOnOneChangeToASoundLaunch) {
  const std::string sound =
      "torchrun --nproc-per-node 16 pretrain_gpt.py --context-parallel-size 4 --tensor-model-parallel-size 2 "
      "--seq-length 8192 --micro-batch-size 2 --global-batch-size 8 --num-layers 2 "
      "--num-attention-heads 32 --group-query-attention --num-query-groups 8 --hidden-size 4096 ";
  const std::vector<std::pair<const char*, Texts>> changes{
      {"--sequence-parallel --fp8-format hybrid --cp-comm-type a2a", {}},
      {"--nproc-per-node 12", {"error world-size", "unchecked global-batch"}},
      {"--global-batch-size 6", {"error global-batch"}},
      {"--rampup-batch-size 2 2 1000", {"error ramp-up"}},
      {"--rampup-batch-size 4 4 1000", {}},
      {"--window-size=-1,-1", {}},
      {"--tensor-model-parallel 3", {"warning reading"}},
      {"--use-flash-attn $PARALLEL", {"unchecked reading", "unchecked world-size", "unchecked global-batch"}},
      {"--save $OUTPUT_DIR --lr $LR", {}},
      {"--seq-length 8196", {"error sequence-length"}},
      {"--seq-length 8200", {}},
      {"--seq-length 8200 --sequence-parallel", {}},
      {"--seq-length 8200 --sequence-parallel --tensor-model-parallel-size 4", {"error sequence-length"}},
      {"--seq-length 8208 --fp8-format hybrid", {"error sequence-length"}},
      {"--seq-length 8k", {"error values", "unchecked sequence-length", "unchecked dense-mask"}},
      {"--num-attention-heads 33 --num-query-groups 33", {"error tp-heads"}},
      {"--cp-comm-type a2a --num-query-groups 4", {"error all-to-all-heads"}},
      {"--cp-comm-type a2a+p2p", {"error hierarchy"}},
      {"--cp-comm-type a2a+p2p --hierarchical-context-parallel-sizes 2 2 --num-query-groups 4", {}},
      {"--cp-comm-type p2p p2p p2p", {"error comm-type"}},
      {"--window-size 128,0", {"error sliding-window"}},
      {"--window-size 128,0 --cp-comm-type all_gather", {}},
      {"--transformer-impl local", {"error local-attention"}},
      {"--expert-model-parallel-size 4 --num-experts 8", {"warning experts-with-cp"}},
      {"--expert-model-parallel-size 3", {"error expert-world", "warning experts-with-cp"}},
      {"--hybrid-override-pattern 'M*'", {}},
      {"--hybrid-override-pattern 'M*' --mamba-num-heads 36", {"error mamba-heads"}},
      {"--hybrid-override-pattern 'M*' --mamba-num-groups 6", {"error mamba-heads"}},
      {"--sft", {"warning per-token-loss"}},
      {"--sft --calculate-per-token-loss", {}},
      {"--seq-length 131072", {"warning dense-mask"}},
      {"--seq-length 131072 --no-create-attention-mask-in-dataloader", {}},
      {"--context-parallel 4", {"warning reading"}}};
  for (const auto& [change, expected] : changes)
    EXPECT_EQ(findings_of(script(sound + change)), expected) << change;
}

TEST(Rules, Evo2PadsForFp8ByItselfOnlyAtTpOne) {
  const auto multiple = [](const std::string& flags) {
    return Launch(script("predict_evo2 --context-parallel-size 2 " + flags)).length_multiple();
  };
  EXPECT_EQ(multiple("--fp8"), 4);
  EXPECT_EQ(multiple("--fp8 --full-fp8"), 16);
  EXPECT_EQ(multiple("--fp8 --tensor-parallel-size 2"), 16);
  EXPECT_EQ(multiple("--tensor-parallel-size 4"), 8);
  EXPECT_EQ(multiple("--tensor-parallel-size 4 --no-sequence-parallel"), 4);
  EXPECT_THAT(findings_of(script("predict_evo2 --context-parallel-size 3")),
              ElementsAre("error hyena-groups"));
}

TEST(Rules, OfBridgeAndVerl) {
  const std::string bridge =
      "torchrun --nproc-per-node 8 run.py model.context_parallel_size=2 model.tensor_model_parallel_size=1 "
      "model.seq_length=64 dataset.enable_offline_packing=true model.calculate_per_token_loss=true "
      "dataset.offline_packing_specs.pad_seq_to_mult=4 model.pipeline_model_parallel_size=2 ";
  EXPECT_THAT(findings_of(script(bridge)), ElementsAre("unchecked reading"));
  EXPECT_THAT(findings_of(script(bridge + "model.pipeline_model_parallel_size=4")),
              testing::Contains("warning bridge-mask"));
  EXPECT_THAT(findings_of(script(bridge + "ddp.average_in_collective=true")),
              testing::Contains("error per-token-loss"));
  EXPECT_THAT(findings_of(script(bridge + "dataset.offline_packing_specs.pad_seq_to_mult=2")),
              testing::Contains("error pack-padding"));

  Settings verl = script(
      "python -m verl.trainer.main_ppo trainer.n_gpus_per_node=8 trainer.nnodes=2 "
      "actor_rollout_ref.actor.ulysses_sequence_parallel_size=16");
  EXPECT_THAT(findings_of(verl), ElementsAre("unchecked ulysses-heads"));
  verl.update(read_config({{"num_attention_heads", 40}, {"num_key_value_heads", 8}}, "config.json", {}));
  EXPECT_THAT(findings_of(verl), ElementsAre("error ulysses-heads"));
}

}  // namespace
}  // namespace cplab::preflight
