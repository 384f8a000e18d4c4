#include "bench/measurement.hpp"

#include <algorithm>
#include <cmath>

namespace cplab::bench {
namespace {

/// The median of the ratios of samples that were taken in the same round, which cancels the machine's drift.
std::optional<double> paired_ratio(const std::vector<double>& numerators,
                                   const std::vector<double>& denominators) {
  std::vector<double> ratios;
  for (size_t i = 0; i < std::min(numerators.size(), denominators.size()); ++i)
    ratios.push_back(numerators[i] / denominators[i]);
  return ratios.empty() ? std::nullopt : std::optional(median(ratios));
}

const Measurement* find_peer(const std::vector<const Measurement*>& peers, const Row& like, Kernel kernel,
                             int cp) {
  const auto found = std::ranges::find_if(peers, [&](const Measurement* peer) {
    return peer->timed() && peer->row.strategy == like.strategy && peer->row.kernel == kernel &&
           peer->row.cp == cp;
  });
  return found == peers.end() ? nullptr : *found;
}

void add_speed(Json& json, const Measurement& measurement, const std::vector<const Measurement*>& peers) {
  const Row& row = measurement.row;
  const double seconds = median(measurement.samples);
  json["seconds"] = seconds;
  for (const std::vector<double>& rank : measurement.rank_samples)
    json["rank_seconds"].push_back(median(rank));
  json["tokens_per_second"] = static_cast<double>(row.tokens()) / seconds;
  if (const Measurement* single = find_peer(peers, row, row.kernel, 1))
    json["efficiency"] = median(single->samples) / (row.cp * seconds);
  if (const Measurement* stock = find_peer(peers, row, Kernel::stock, row.cp);
      stock != nullptr && stock->heat == measurement.heat && row.kernel == Kernel::tuned) {
    json["speedup"] = or_null(paired_ratio(stock->samples, measurement.samples));
  }
  if (const auto flops = row.flops()) json["flops_per_second"] = *flops / seconds;
  if (const auto bytes = row.bytes_moved()) {
    json["bytes_per_second"] = static_cast<double>(*bytes) / seconds;
    json["share_of_copy"] = or_null(paired_ratio(measurement.copy_samples, measurement.samples));
  }
}

}  // namespace

void Measurement::record(const Rehearsal& rehearsal) {
  for (const RankOutcome& rank : rehearsal.ranks) {
    peak_bytes = std::max(peak_bytes.value_or(0), rank.peak_bytes);
    sent_bytes = std::max(sent_bytes.value_or(0), rank.log.sent_bytes());
  }
  workspace_bytes = rehearsal.workspace_bytes;
  coverage = rehearsal.coverage;
  if (!rehearsal.checks.empty()) worst_check = worst(rehearsal.checks);
  if (!rehearsal.problem) return;
  fail(root_cause(rehearsal.ranks).status == RankStatus::over_budget ? Status::over_budget : Status::failed,
       *rehearsal.problem);
}

void Measurement::add_sample(double seconds) {
  const auto batch = std::ranges::min_element(
      unreported, {}, [&](const Batch& one) { return std::abs(one.readings.slowest(0) - seconds); });
  const auto each = [&](double total) { return total / static_cast<double>(batch->iterations); };
  const Readings& readings = batch->readings;
  samples.push_back(each(readings.slowest(0)));
  if (readings.by_rank.front().size() > 1) copy_samples.push_back(each(readings.slowest(1)));
  rank_samples.resize(readings.by_rank.size());
  for (size_t rank = 0; rank < rank_samples.size(); ++rank)
    rank_samples[rank].push_back(each(readings.by_rank[rank][0]));
  unreported.erase(unreported.begin(), batch + 1);
}

void Measurement::fail(Status failure, std::string why) {
  status = failure;
  reason = std::move(why);
  samples.clear();
  rank_samples.clear();
  copy_samples.clear();
}

Json to_json(const Measurement& measurement, const std::vector<const Measurement*>& peers) {
  const Row& row = measurement.row;
  Json json{{"type", "bench"}, {"name", row.name()}, {"status", name_of(measurement.status)}};
  if (measurement.status != Status::ok) json["reason"] = measurement.reason;
  json["op"] = name_of(row.op);
  json["strategy"] = row.strategy ? Json(name_of(*row.strategy)) : Json();
  if (row.strategy == Strategy::hierarchical) json["inner_cp"] = row.inner_cp();
  json["kernel"] = name_of(row.kernel);
  json["cp"] = row.cp;
  if (row.tp > 1) json["tp"] = row.tp;
  if (!measurement.groups.empty()) json["cp_groups"] = measurement.groups;
  json["seq_len"] = row.seq_len;
  json["pass"] = name_of(row.pass);
  json["dtype"] = name_of(row.dtype);
  json["shape"] = row.shape_json();

  json["timing"] = measurement.timed() ? Json(name_of(measurement.timing)) : Json();
  json["samples"] = measurement.samples;
  for (const char* key : {"seconds", "tokens_per_second", "efficiency"}) json[key] = nullptr;
  if (measurement.timed()) add_speed(json, measurement, peers);

  json["peak_bytes"] = or_null(measurement.peak_bytes);
  json["workspace_bytes"] = or_null(measurement.workspace_bytes);
  json["sent_bytes"] = or_null(measurement.sent_bytes);
  json["verified"] = measurement.status == Status::ok;
  json["max_error"] = nullptr;
  if (const auto& check = measurement.worst_check) {
    json["max_error"] = check->max_error;
    json["tolerance"] = check->tolerance;
    json["tensor"] = check->name;
    json["checked"] = measurement.coverage;
  }
  return json;
}

}  // namespace cplab::bench
