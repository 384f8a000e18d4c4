#include "reports/pool.hpp"

#include <algorithm>

#include "reports/results.hpp"
#include "support/statistics.hpp"

namespace cplab {
namespace {

Json process_seconds(const Json& row) {
  return row.value("process_seconds", Json::array({row.at("seconds")}));
}

}  // namespace

int64_t processes_of(const Json& row) {
  return std::ssize(process_seconds(row));
}

Json pooled(Json row, const Json& more) {
  if (row.at("status") != "ok") return row;
  if (more.at("status") != "ok") return more;

  const double weight =
      static_cast<double>(processes_of(more)) / static_cast<double>(processes_of(row) + processes_of(more));
  const auto mean = [&](double ours, double theirs) { return ours + weight * (theirs - ours); };
  const double earlier = row.at("seconds");
  const double waiting = mean(number_of(row, "wait_seconds").value_or(0) / earlier,
                              number_of(more, "wait_seconds").value_or(0) / more.at("seconds").get<double>());
  for (const char* key : {"efficiency", "speedup", "share_of_copy"}) {
    if (number_of(row, key) && number_of(more, key)) row[key] = mean(row[key], more.at(key));
  }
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
  if (text_of(row, "method") != text_of(more, "method")) row["method"] = "conv1d and fft";
  return row;
}

}  // namespace cplab
