#include "reports/pool.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "reports/results.hpp"
#include "support/statistics.hpp"

namespace cplab {
namespace {

Json process_seconds(const Json& row) {
  return row.value("process_seconds", Json::array({row.at("seconds")}));
}

/// `weight` is the share of all the processes that `more` comes from.
void pool_ratio(Json& row, const Json& more, const std::string& key, double weight) {
  const std::optional<double> theirs = number_of(more, key.c_str());
  if (!theirs) return;
  const std::optional<double> ours = number_of(row, key.c_str());
  // A measurement of one round has no interval, so its value stands for both ends.
  Interval envelope = interval_of(more, key).value_or(Interval{*theirs, *theirs});
  if (ours) {
    const Interval own = interval_of(row, key).value_or(Interval{*ours, *ours});
    envelope = {std::min(envelope.low, own.low), std::max(envelope.high, own.high)};
  }
  row[key] = ours ? *ours + weight * (*theirs - *ours) : *theirs;
  if (ours || interval_of(more, key)) row[key + "_interval"] = {envelope.low, envelope.high};
}

int64_t disturbed_processes(const Json& row) {
  return row.value("disturbed_processes", is_disturbed(row) ? processes_of(row) : 0);
}

/// Call this before the two rows' processes are joined.
void pool_disturbance(Json& row, const Json& more) {
  if (!row.contains("disturbed") && !more.contains("disturbed")) return;
  const int64_t disturbed = disturbed_processes(row) + disturbed_processes(more);
  row["disturbed"] = 4 * disturbed > processes_of(row) + processes_of(more);
  row["disturbed_processes"] = disturbed;
}

void pool_methods(Json& row, const Json& more) {
  std::set<std::string> methods;
  for (const std::string& text : {text_of(row, "method"), text_of(more, "method")}) {
    for (size_t from = 0; from < text.size();) {
      const size_t to = std::min(text.find(kMethodSeparator, from), text.size());
      methods.insert(text.substr(from, to - from));
      from = to + kMethodSeparator.size();
    }
  }
  if (!methods.empty()) row["method"] = fmt::format("{}", fmt::join(methods, kMethodSeparator));
}

}  // namespace

int64_t processes_of(const Json& row) {
  return std::ssize(process_seconds(row));
}

Json pooled(Json row, const Json& more) {
  if (row.at("status") != "ok") return row;
  if (more.at("status") != "ok") return more;
  if (row.at("timing") != more.at("timing")) return row;

  const double weight =
      static_cast<double>(processes_of(more)) / static_cast<double>(processes_of(row) + processes_of(more));
  const auto mean = [&](double ours, double theirs) { return ours + weight * (theirs - ours); };
  const double earlier = row.at("seconds");
  const double waiting = mean(number_of(row, "wait_seconds").value_or(0) / earlier,
                              number_of(more, "wait_seconds").value_or(0) / more.at("seconds").get<double>());
  for (const char* key : {"efficiency", "speedup", "share_of_copy", "share_of_matmul"})
    pool_ratio(row, more, key, weight);
  pool_disturbance(row, more);
  for (size_t rank = 0; more.contains("rank_seconds") && rank < row.value("rank_seconds", Json()).size();
       ++rank)
    row["rank_seconds"][rank] = mean(row["rank_seconds"][rank], more.at("rank_seconds").at(rank));

  row["process_seconds"] = process_seconds(row);
  for (const Json& seconds : process_seconds(more)) row["process_seconds"].push_back(seconds);
  for (const Json& sample : more.at("samples")) row["samples"].push_back(sample);
  const double seconds = median(row["samples"]);
  row["seconds"] = seconds;
  if (row.contains("wait_seconds"))
    row.update({{"compute_seconds", seconds * (1 - waiting)}, {"wait_seconds", seconds * waiting}});
  for (const char* key : {"tokens_per_second", "flops_per_second", "bytes_per_second"}) {
    if (const auto rate = number_of(row, key)) row[key] = *rate * earlier / seconds;
  }

  const auto take_if_larger = [&](std::initializer_list<const char*> keys) {
    if (number_of(more, *keys.begin()) <= number_of(row, *keys.begin())) return;
    for (const char* key : keys) {
      if (more.contains(key)) row[key] = more.at(key);
    }
  };
  take_if_larger({"peak_bytes", "workspace_bytes"});
  take_if_larger({"sent_bytes"});
  take_if_larger({"max_error", "tolerance", "tensor"});
  pool_methods(row, more);
  return row;
}

}  // namespace cplab
