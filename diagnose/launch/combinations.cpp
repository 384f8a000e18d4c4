// Settings that break together in some versions. A launch does not say its versions, so these are warnings,
// and the case that each names says which are affected.
#include <fmt/format.h>

#include "diagnose/launch/rules.hpp"

namespace cplab::preflight {
namespace {

constexpr int64_t kLongestDenseMask = 65'536;  // The longest that the report found to work.

bool evo2_scores(const Launch& job, Findings& findings) {
  if (!job.is_on(Key::log_prob_output) || job.cp() == 1) return false;
  findings.push_back({Severity::warning,
                      fmt::format("{} gives wrong scores under CP, with no error, even when the lengths "
                                  "divide evenly among the ranks.",
                                  job.name(Key::log_prob_output)),
                      "Score at CP 1, or use a BioNeMo that has the fix.", "evo2-zigzag-scores"});
  return true;
}

bool swift_packing(const Launch& job, Findings& findings) {
  if (!job.is(Framework::swift) || job.cp() == 1) return false;
  if (job.has(Key::cached_dataset)) {
    findings.push_back({Severity::warning,
                        fmt::format("A cached data set{} was tokenised without CP's padding, so any {} that "
                                    "{} does not divide fails.",
                                    job.is_packed() ? " with packing" : "",
                                    job.is_packed() ? "pack" : "sample", 2 * job.cp()),
                        fmt::format("Use ms-swift 3.11.0 or later, or give --dataset in place of {}.",
                                    job.name(Key::cached_dataset)),
                        "swift-packed-length", "swift-cached-dataset"});
  }
  if (folded(job.name(Key::packed)).ends_with("packing") && job.is_packed()) {
    findings.push_back({Severity::warning,
                        "Older ms-swift packs twice, and the documents of a pack then attend to each other.",
                        "Use ms-swift 3.8.0 or later.", "swift-erased-boundaries"});
  }
  return true;
}

bool experts_with_cp(const Launch& job, Findings& findings) {
  if (job.number_or(Key::ep, 1) == 1 || job.cp() == 1) return false;
  findings.push_back({Severity::warning, "Old Megatron-Core refuses expert parallelism together with CP.",
                      "Use Megatron-Core 0.8.0 or later.", "aligner-moe-cp"});
  return true;
}

bool aligner_cp(const Launch& job, Findings& findings) {
  if (!job.runs("train-gpt-sft") || job.cp() == 1) return false;
  findings.push_back({Severity::warning, "Old NeMo-Aligner ignores the CP size, with no error.",
                      "Check that the CP group in the job's log has more than one rank. cplab triage LOG "
                      "checks this for you.",
                      "aligner-cp-ignored"});
  return true;
}

bool bridge_mask(const Launch& job, Findings& findings) {
  if (!job.is(Framework::bridge) || !job.is_packed() || job.cp() == 1) return false;
  const bool keeps_mask = job.has(Key::skips_mask) && !job.is_on(Key::skips_mask);
  if (keeps_mask || job.pp() >= 3) {
    findings.push_back(
        {Severity::warning,
         fmt::format("With packing and {}, the CP splitter is given a placeholder mask, and fails on it.",
                     keeps_mask ? job.name(Key::skips_mask) + " off" : "a middle pipeline stage"),
         keeps_mask ? "Turn that on, or use a version that has the fix."
                    : "Use at most two stages, or a version that has the fix.",
         "bridge-1d-mask"});
  }
  return true;
}

/// Masked targets fall unevenly on the ranks wherever there are prompts or packs.
bool per_token_loss(const Launch& job, Findings& findings) {
  const bool is_bridge = job.is(Framework::bridge);
  const bool fine_tunes = job.is_packed() || job.runs("finetune") || job.runs("sft");
  if (!(is_bridge || job.is(Framework::megatron)) || !fine_tunes || job.cp() == 1) return false;
  if (is_bridge && job.is_on(Key::average_in_collective)) {
    findings.push_back({Severity::error,
                        "Megatron-Bridge refuses to fine-tune under CP with average_in_collective on.",
                        fmt::format("Set {} to false.", job.name(Key::average_in_collective))});
  }
  if (job.is_on(Key::per_token_loss)) return true;
  if (is_bridge && job.has(Key::per_token_loss)) {
    findings.push_back({Severity::error,
                        "Megatron-Bridge refuses to fine-tune under CP without per-token loss.",
                        fmt::format("Set {} to true.", job.name(Key::per_token_loss))});
  } else {
    findings.push_back({Severity::warning,
                        "Without per-token loss, each CP rank averages over its own targets, and the "
                        "gradient is not that of CP 1.",
                        "Turn calculate_per_token_loss on.", "megatron-shard-means"});
  }
  return true;
}

bool dense_mask(const Launch& job, Findings& findings) {
  if (!job.is(Framework::megatron) || job.cp() == 1 || job.is_packed() || job.is_on(Key::no_dense_mask))
    return false;
  const auto length = static_cast<double>(job.number(Key::seq_length));
  if (length <= kLongestDenseMask) return false;
  findings.push_back(
      {Severity::warning,
       fmt::format("The data loader builds a mask of at least {} for each sample, before CP splits anything.",
                   format_bytes(length * length)),
       "Add --no-create-attention-mask-in-dataloader.", "megatron-dense-mask"});
  return true;
}

}  // namespace

std::vector<Rule> known_combinations() {
  return {
      {"evo2-scores", evo2_scores}, {"swift-packing", swift_packing}, {"experts-with-cp", experts_with_cp},
      {"aligner-cp", aligner_cp},   {"bridge-mask", bridge_mask},     {"per-token-loss", per_token_loss},
      {"dense-mask", dense_mask}};
}

}  // namespace cplab::preflight
