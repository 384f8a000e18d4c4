#include "repro/trial_json.hpp"

namespace cplab {
namespace {

Json stall_json(const Stall& stall) {
  return {{"call", stall.call},
          {"number", stall.number},
          {"peer", stall.peer},
          {"peer_call", stall.peer_call.empty() ? Json() : Json(stall.peer_call)}};
}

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
  if (outcome.stall) json["pending_call"] = stall_json(*outcome.stall);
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

Json to_json(const Location& location) {
  Json json{{"text", location.text},
            {"pass", name_of(location.site.pass)},
            {"stage", name_of(location.site.stage)},
            {"layer", or_null(location.site.layer)},
            {"tensor", location.tensor.empty() ? Json() : Json(location.tensor)},
            {"rank", or_null(location.rank)},
            {"pipeline_stage", or_null(location.pipeline_stage)},
            {"token", or_null(location.token)},
            {"document", or_null(location.document)},
            {"position", or_null(location.position)},
            {"wrong_tokens", or_null(location.wrong_tokens)}};
  if (location.stall) json["first_disagreement"] = stall_json(*location.stall);
  return json;
}

Json to_json(const Trial& trial) {
  Json json{{"outcome", name_of(trial.outcome)}, {"message", trial.message}};
  if (trial.location) json["where"] = to_json(*trial.location);
  if (trial.judgement) add_numbers(json, *trial.judgement);
  json["peak_bytes"] = trial.peak_bytes();
  for (size_t i = 0; i < trial.ranks.size(); ++i)
    json["ranks"].push_back(rank_json(trial.ranks[i], trial.observations[i]));
  return json;
}

}  // namespace cplab
