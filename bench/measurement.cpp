#include "bench/measurement.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "bench/balance.hpp"
#include "bench/operator.hpp"
#include "bench/paired_ratio.hpp"
#include "support/statistics.hpp"

namespace cplab::bench {
namespace {

/// A sample is disturbed if a rank was without its core for more than this share of it.
constexpr double kMostLost = 0.1;

/// Returns the row with this kernel and CP size that took turns with `measurement` and is otherwise like it.
const Measurement* find_peer(const std::vector<const Measurement*>& peers, const Measurement& measurement,
                             Kernel kernel, int cp) {
  const Row& like = measurement.row;
  const auto found = std::ranges::find_if(peers, [&](const Measurement* peer) {
    return peer->timed() && peer->row_set == measurement.row_set && peer->row.strategy == like.strategy &&
           peer->row.kernel == kernel && peer->row.cp == cp &&
           (cp != like.cp || peer->row.all_to_all_ranks() == like.all_to_all_ranks());
  });
  return found == peers.end() ? nullptr : *found;
}

/// Returns the samples of `peer` by the clock that `measurement` has, or none if it has no such samples.
std::vector<double> by_same_clock(const Measurement* peer, const Measurement& measurement) {
  if (peer == nullptr) return {};
  if (peer->timing == measurement.timing) return peer->step_seconds();
  return measurement.timing == Timing::compute ? peer->compute_samples : std::vector<double>();
}

/// Returns whether any of these rows was disturbed in more than a quarter of the rounds. A median withstands
/// fewer than that. A null row is left out.
bool any_is_disturbed(const std::vector<const Measurement*>& rows) {
  const size_t rounds = rows.front()->samples.size();
  size_t disturbed = 0;
  for (size_t round = 0; round < rounds; ++round) {
    disturbed += std::ranges::any_of(rows, [&](const Measurement* one) {
      return one != nullptr && round < one->disturbed_samples.size() && one->disturbed_samples[round];
    });
  }
  return 4 * disturbed > rounds;
}

void add_ratios(Json& json, const Measurement& measurement, const std::vector<const Measurement*>& peers) {
  const Row& row = measurement.row;
  const auto add = [&](const std::string& key, const std::vector<double>& numerators,
                       const std::vector<double>& denominators, double scale = 1) {
    if (numerators.empty()) return;
    const PairedRatio ratio = paired_ratio(numerators, denominators, scale);
    json[key] = ratio.median;
    if (ratio.interval) json[key + "_interval"] = *ratio.interval;
  };
  const Measurement* single = find_peer(peers, measurement, row.kernel, 1);
  const Measurement* stock =
      row.kernel == Kernel::tuned ? find_peer(peers, measurement, Kernel::stock, row.cp) : nullptr;
  add("efficiency", by_same_clock(single, measurement), measurement.step_seconds(), 1.0 / row.cp);
  add("speedup", by_same_clock(stock, measurement), measurement.step_seconds());
  // The limits were measured, so they are set against the measured time and never against a modelled one.
  add("share_of_copy", measurement.copy_samples, measurement.measured_seconds());
  add("share_of_matmul", measurement.matmul_samples, measurement.measured_seconds());
  json["disturbed"] = any_is_disturbed({&measurement, single, stock});
}

void add_speed(Json& json, const Measurement& measurement) {
  const Row& row = measurement.row;
  const std::vector<double> samples = measurement.step_seconds();
  const double seconds = median(samples);
  json["timing"] = measurement.link ? "modelled" : name_of(measurement.timing);
  json["samples"] = samples;
  json["seconds"] = seconds;
  if (!measurement.working_samples.empty()) {
    const double computing = std::min(median(measurement.working_samples), seconds);
    json["compute_seconds"] = computing;
    json["wait_seconds"] = seconds - computing;
  }
  for (size_t rank = 0; !measurement.is_solo && rank < measurement.rank_samples.size(); ++rank)
    json["rank_seconds"].push_back(median(measurement.rank_samples[rank]));
  json["tokens_per_second"] = static_cast<double>(row.tokens()) / seconds;
  if (const auto flops = row.op->flops(row)) json["flops_per_second"] = *flops / seconds;
  if (const auto bytes = row.op->bytes_moved(row); bytes && !measurement.copy_samples.empty())
    json["bytes_per_second"] = static_cast<double>(*bytes) / seconds;
}

Json reported_timelines(const Measurement& measurement) {
  if (!measurement.link) return timelines_json(measurement.timelines);
  return timelines_json(
      {over_link(measurement.timelines.at(0), median(measurement.samples), *measurement.link)});
}

}  // namespace

const std::vector<double>& Measurement::measured_seconds() const {
  if (timing == Timing::wall || rank_samples.empty()) return samples;
  return *std::ranges::max_element(rank_samples, {},
                                   [](const std::vector<double>& own) { return median(own); });
}

std::vector<double> Measurement::step_seconds() const {
  if (!link) return measured_seconds();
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
  working_samples.push_back(each(readings.slowest(Batch::working)));
  compute_samples.push_back(each(readings.slowest(Batch::compute)));
  disturbed_samples.push_back(lacks_cores ||
                              readings.slowest(Batch::lost) > kMostLost * readings.slowest(Batch::whole));
  if (const double copy = readings.slowest(Batch::copy); copy > 0) copy_samples.push_back(each(copy));
  if (const double matmul = readings.slowest(Batch::matmul); matmul > 0)
    matmul_samples.push_back(each(matmul));
  rank_samples.resize(readings.by_rank.size());
  for (size_t rank = 0; rank < rank_samples.size(); ++rank)
    rank_samples[rank].push_back(each(readings.by_rank[rank][Batch::whole]));
  unreported.erase(unreported.begin(), batch + 1);
}

void Measurement::fail(Status failure, std::string why) {
  status = failure;
  reason = std::move(why);
  for (auto* all : {&samples, &working_samples, &compute_samples, &copy_samples, &matmul_samples})
    all->clear();
  rank_samples.clear();
  disturbed_samples.clear();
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
  if (measurement.timed()) {
    add_speed(json, measurement);
    add_ratios(json, measurement, peers);
  }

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
