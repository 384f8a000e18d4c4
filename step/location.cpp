#include "step/location.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <tuple>

namespace cplab {
namespace {

std::string_view name_of_mixer(LayerKind kind) {
  switch (kind) {
    case LayerKind::hyena_short:
      return "short Hyena";
    case LayerKind::hyena_medium:
      return "medium Hyena";
    case LayerKind::hyena_long:
      return "long Hyena";
    case LayerKind::mamba:
      return "Mamba-2";
    case LayerKind::attention:
      break;
  }
  return "attention";
}

/// "layer 1's mixer (attention)"
std::string describe(const Site& site, const ModelShape& shape) {
  if (!site.layer) return fmt::format("the {} stage", name_of(site.stage));
  const std::string_view kind =
      site.stage == Stage::mixer ? name_of_mixer(shape.layers.at(*site.layer)) : "experts";
  const bool is_plain = site.stage == Stage::mlp && shape.experts == 0;
  return fmt::format("layer {}'s {}{}", *site.layer, name_of(site.stage),
                     is_plain ? "" : fmt::format(" ({})", kind));
}

/// Fills in what follows from the rest. `how` is what happened there, and `pass` says in which pass.
Location finished(Location location, const Job& job, std::string_view pass, const std::string& how) {
  const Scenario& scenario = job.scenario;
  location.text = fmt::format("{}, in {}", pass, describe(location.site, scenario.shape));
  if (location.rank) {
    location.pipeline_stage = scenario.topology.grid().coordinate(*location.rank, Axis::pp);
    location.text += fmt::format(", on rank {}", *location.rank);
    if (scenario.topology.pp > 1)
      location.text += fmt::format(" (pipeline stage {})", *location.pipeline_stage);
  }
  if (location.token) {
    const std::vector<Document>& documents = job.dataset.documents();
    const auto holder = std::ranges::upper_bound(documents, *location.token, {},
                                                 [](const Document& document) { return document.ids.end(); });
    location.document = holder - documents.begin();
    location.position = *location.token - holder->ids.begin;
    location.text += fmt::format(", at token {}", with_commas(*location.token));
    if (documents.size() > 1) {
      location.text += fmt::format(" (position {} of document {})", with_commas(*location.position),
                                   with_commas(*location.document));
    }
  }
  if (!how.empty()) location.text += ": " + how;
  return location;
}

/// A prediction's log-probabilities are seen only once they have been gathered.
Site site_in(const Job& job, std::string_view tensor) {
  return job.scenario.task == Task::predict && tensor == "log_probs" ? Site{Stage::gather} : site_of(tensor);
}

std::optional<Location> first_nan(const Job& job, const std::vector<Observation>& seen) {
  std::optional<Location> first;
  const auto token_of = [](const auto& one) {
    return one.token.value_or(std::numeric_limits<int64_t>::max());
  };
  for (const Observation& rank : seen) {
    for (const NanSighting& nan : rank.nans) {
      const bool is_first =
          !first || (first->tensor == nan.tensor ? token_of(nan) < token_of(*first)
                                                 : is_judged_before(nan.tensor, first->tensor));
      if (is_first) first = {site_in(job, nan.tensor), nan.tensor, rank.rank, nan.token};
    }
  }
  return first;
}

std::string describe(const Stall& stall) {
  std::string own = fmt::format("its call {} is {}", with_commas(stall.number), stall.call);
  if (stall.because == Stall::Peer::ended)
    return fmt::format("{}, and rank {} has ended without it", own, stall.peer);
  if (stall.peer_call.empty()) return own;
  return fmt::format("{}, {} rank {} is in {}", own,
                     stall.because == Stall::Peer::disagrees ? "where" : "while", stall.peer,
                     stall.peer_call);
}

}  // namespace

Location locate(const Job& job, const Judgement& judgement, const std::vector<Observation>& seen) {
  if (const auto& broken = judgement.broken_invariant) {
    const Site site = broken->tensor.empty() ? Site{broken->stage} : site_in(job, broken->tensor);
    return finished({site, broken->tensor, broken->rank, broken->token}, job, name_of(site.pass), "");
  }
  if (const std::optional<Location> nan = judgement.has_nan() ? first_nan(job, seen) : std::nullopt) {
    const bool in_padding = is_by_token(nan->tensor) && !nan->token;
    return finished(*nan, job, name_of(nan->site.pass),
                    fmt::format("the first NaN is in {}{}", nan->tensor, in_padding ? ", at padding" : ""));
  }
  const TensorCheck& check = *judgement.first_failure();
  Location location{site_in(job, check.name), check.name};
  std::string how = fmt::format("{} is the first to depart", check.name);
  if (check.first_wrong) {
    std::tie(location.token, location.rank) = *check.first_wrong;
    // Every CP rank has all of a gathered tensor.
    location.wrong_tokens = check.wrong_rows * job.dataset.tokens() / check.rows_seen;
    how += fmt::format(", at {} of {}", with_commas(*location.wrong_tokens),
                       counted(job.dataset.tokens(), "token"));
  }
  return finished(location, job, location.site.pass == Direction::backward ? "backward only" : "forward",
                  how);
}

Location locate(const Job& job, const std::vector<RankOutcome>& ranks, const std::vector<Observation>& seen) {
  const RankOutcome* cause = &root_cause(ranks);
  // A rank that is refused outright explains those that only wait for it, and one that has work left explains
  // those that have come to the final sum.
  const auto weight = [&](const RankOutcome& rank) {
    return std::tuple(rank.stall->because, seen.at(&rank - ranks.data()).site.stage == Stage::reduce,
                      rank.stall->number);
  };
  for (const RankOutcome& rank : ranks) {
    if (cause->stall && rank.stall && weight(rank) < weight(*cause)) cause = &rank;
  }
  const Site site = seen.at(cause - ranks.data()).site;
  return finished({.site = site, .rank = cause->rank, .stall = cause->stall}, job, name_of(site.pass),
                  cause->stall ? describe(*cause->stall) : "");
}

}  // namespace cplab
