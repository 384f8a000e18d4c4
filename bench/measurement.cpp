#include "bench/measurement.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "bench/balance.hpp"
#include "bench/operator.hpp"
#include "support/statistics.hpp"

namespace cplab::bench {
namespace {

const Measurement* find_peer(const std::vector<const Measurement*>& peers, const Row& like, Kernel kernel,
                             int cp) {
  const auto found = std::ranges::find_if(peers, [&](const Measurement* peer) {
    return peer->timed() && peer->row.strategy == like.strategy && peer->row.kernel == kernel &&
           peer->row.cp == cp && (cp != like.cp || peer->row.all_to_all_ranks() == like.all_to_all_ranks());
  });
  return found == peers.end() ? nullptr : *found;
}

void add_speed(Json& json, const Measurement& measurement, const std::vector<const Measurement*>& peers) {
  const Row& row = measurement.row;
  const std::vector<double> samples = measurement.step_seconds();
  const double seconds = median(samples);
  json["timing"] = measurement.link ? "modelled" : name_of(measurement.timing);
  json["samples"] = samples;
  json["seconds"] = seconds;
  if (!measurement.compute_samples.empty()) {
    const double computing = std::min(median(measurement.compute_samples), seconds);
    json["compute_seconds"] = computing;
    json["wait_seconds"] = seconds - computing;
  }
  for (size_t rank = 0; !measurement.is_solo && rank < measurement.rank_samples.size(); ++rank)
    json["rank_seconds"].push_back(median(measurement.rank_samples[rank]));
  json["tokens_per_second"] = static_cast<double>(row.tokens()) / seconds;
  if (const Measurement* single = find_peer(peers, row, row.kernel, 1))
    json["efficiency"] = median(single->step_seconds()) / (row.cp * seconds);
  if (const Measurement* stock = find_peer(peers, row, Kernel::stock, row.cp);
      stock != nullptr && stock->row_set == measurement.row_set && row.kernel == Kernel::tuned) {
    json["speedup"] = median_ratio(stock->step_seconds(), samples);
  }
  if (const auto flops = row.op->flops(row)) json["flops_per_second"] = *flops / seconds;
  if (const auto bytes = row.op->bytes_moved(row); bytes && !measurement.copy_samples.empty()) {
    json["bytes_per_second"] = static_cast<double>(*bytes) / seconds;
    json["share_of_copy"] = median_ratio(measurement.copy_samples, samples);
  }
}

Json reported_timelines(const Measurement& measurement) {
  if (!measurement.link) return timelines_json(measurement.timelines);
  return timelines_json(
      {over_link(measurement.timelines.at(0), median(measurement.samples), *measurement.link)});
}

}  // namespace

std::vector<double> Measurement::step_seconds() const {
  if (!link) return samples;
  std::vector<double> modelled;
  for (const double seconds : samples) modelled.push_back(over_link(timelines.at(0), seconds, *link).end);
  return modelled;
}

void Measurement::record(const CheckedStep& checked) {
  for (const RankOutcome& rank : checked.ranks) {
    peak_bytes = std::max(peak_bytes.value_or(0), rank.peak_bytes);
    sent_bytes = std::max(sent_bytes.value_or(0), rank.log.sent_bytes());
  }
  workspace_bytes = checked.workspace_bytes;
  coverage = checked.coverage;
  method = checked.method;
  if (!checked.checks.empty()) worst_check = worst(checked.checks);
  if (!checked.failure) return;
  fail(root_cause(checked.ranks).status == RankStatus::over_budget ? Status::over_budget : Status::failed,
       *checked.failure);
}

void Measurement::add_sample(double seconds) {
  const auto batch = std::ranges::min_element(unreported, {}, [&](const Batch& one) {
    return std::abs(one.readings.slowest(Batch::whole) - seconds);
  });
  const auto each = [&](double total) { return total / static_cast<double>(batch->iterations); };
  const Readings& readings = batch->readings;
  samples.push_back(each(readings.slowest(Batch::whole)));
  compute_samples.push_back(each(readings.slowest(Batch::compute)));
  if (readings.by_rank.front().size() > Batch::copy)
    copy_samples.push_back(each(readings.slowest(Batch::copy)));
  rank_samples.resize(readings.by_rank.size());
  for (size_t rank = 0; rank < rank_samples.size(); ++rank)
    rank_samples[rank].push_back(each(readings.by_rank[rank][Batch::whole]));
  unreported.erase(unreported.begin(), batch + 1);
}

void Measurement::fail(Status failure, std::string why) {
  status = failure;
  reason = std::move(why);
  samples.clear();
  rank_samples.clear();
  compute_samples.clear();
  copy_samples.clear();
}

Json describe_row(const char* type, const Measurement& measurement) {
  const Row& row = measurement.row;
  Json json{{"type", type}, {"name", row.name()}, {"status", name_of(measurement.status)}};
  if (measurement.status != Status::ok) json["reason"] = measurement.reason;
  json["op"] = row.op->name();
  json["strategy"] = row.strategy ? Json(name_of(*row.strategy)) : Json();
  if (row.strategy == Strategy::hierarchical) json["inner_cp"] = row.inner_cp();
  json["kernel"] = row.kernel_name();
  json["cp"] = row.cp;
  if (row.tp > 1) json["tp"] = row.tp;
  if (!measurement.groups.empty()) json["cp_groups"] = measurement.groups;
  json["seq_len"] = row.seq_len;
  json["pass"] = name_of(row.pass);
  json["dtype"] = name_of(row.dtype);
  json["shape"] = row.shape_json();
  if (!row.shape.doc_source.empty()) json["doc_source"] = row.shape.doc_source;
  if (measurement.status == Status::skipped) return json;
  json["padding_waste"] = padding_waste(row);
  json["imbalance"] = imbalance(row);
  if (measurement.is_solo) json["solo_rank"] = busiest_rank(row);
  return json;
}

Json to_json(const Measurement& measurement, const std::vector<const Measurement*>& peers) {
  Json json = describe_row("bench", measurement);
  json["timing"] = nullptr;
  json["samples"] = Json::array();
  for (const char* key : {"seconds", "tokens_per_second", "efficiency"}) json[key] = nullptr;
  if (measurement.timed()) add_speed(json, measurement, peers);

  json["peak_bytes"] = or_null(measurement.peak_bytes);
  json["workspace_bytes"] = or_null(measurement.workspace_bytes);
  json["sent_bytes"] = or_null(measurement.sent_bytes);
  if (const auto& use = measurement.allocator) {
    json["reserved_bytes"] = use->reserved_bytes;
    json["allocator_retries"] = use->retries;
  }
  if (!measurement.method.empty()) json["method"] = measurement.method;
  json["verified"] = measurement.is_solo ? Json() : Json(measurement.status == Status::ok);
  json["max_error"] = nullptr;
  if (const auto& check = measurement.worst_check) {
    json["max_error"] = check->max_error;
    json["tolerance"] = check->tolerance;
    json["tensor"] = check->name;
    json["checked"] = measurement.coverage;
  }
  if (measurement.timed() && measurement.reports_timelines)
    json["timelines"] = reported_timelines(measurement);
  return json;
}

}  // namespace cplab::bench
