#include "repro/trial_json.hpp"

#include <algorithm>

namespace cplab {
namespace {

Json rank_json(const RankOutcome& outcome, const Observation& seen) {
  const auto& calls = outcome.log.calls;
  Json json{{"rank", outcome.rank}, {"status", name_of(outcome.status)}};
  if (outcome.status != RankStatus::ok) json["message"] = outcome.message;
  json["microbatches"] = seen.microbatches;
  json["held_tokens"] = seen.held_slots;
  json["seconds"] = outcome.seconds;
  json["peak_bytes"] = outcome.peak_bytes;
  json["sent_bytes"] = outcome.log.sent_bytes();
  json["calls"] = calls.size();
  json["last_call"] = calls.empty() ? Json() : Json(calls.back().describe());
  return json;
}

void add_numbers(Json& json, const Judgement& judgement) {
  if (judgement.checks.empty()) return;
  const TensorCheck& shown = worst(judgement.checks);
  json["tensor"] = shown.name;
  json["max_error"] = shown.max_error;
  json["tolerance"] = shown.tolerance;
  for (const TensorCheck& check : judgement.checks) {
    json["tensors"].push_back({{"name", check.name},
                               {"elements", check.elements},
                               {"max_error", check.max_error},
                               {"tolerance", check.tolerance},
                               {"rank", check.rank},
                               {"token", or_null(check.token)}});
  }
  for (const Score& score : judgement.scores) {
    json["scores"].push_back({{"name", score.name},
                              {"tokens", score.tokens},
                              {"log_prob", score.sum},
                              {"reference_log_prob", score.reference_sum}});
  }
}

}  // namespace

Json to_json(const Trial& trial) {
  Json json{{"outcome", name_of(trial.outcome)}, {"message", trial.message}};
  if (trial.judgement) add_numbers(json, *trial.judgement);
  json["peak_bytes"] = std::ranges::max_element(trial.ranks, {}, &RankOutcome::peak_bytes)->peak_bytes;
  for (size_t i = 0; i < trial.ranks.size(); ++i)
    json["ranks"].push_back(rank_json(trial.ranks[i], trial.observations[i]));
  return json;
}

}  // namespace cplab
