#include "reports/results.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "support/text.hpp"

namespace cplab {

Results results_of(const Json& report, std::string_view type) {
  Results results;
  for (const Json& result : report.at("results")) {
    if (text_of(result, "type") == type) results.push_back(&result);
  }
  return results;
}

std::string text_of(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

std::optional<double> number_of(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_number() ? std::optional(found->get<double>()) : std::nullopt;
}

std::string formatted(const Json& object, const char* key, std::string (*format)(double)) {
  const std::optional<double> value = number_of(object, key);
  return value ? format(*value) : "";
}

std::string plain(const Json& value) {
  return value.is_string() ? value.get<std::string>() : one_line(value);
}

std::string name_of_result(const Json& result) {
  return text_of(result, result.contains("id") ? "id" : result.contains("name") ? "name" : "tensor");
}

std::string state_of(const Json& result) {
  return text_of(result, "verdict") + text_of(result, "status");
}

std::string workload_of(const Json& row) {
  std::vector<std::string> parts{text_of(row, "pass"), text_of(row, "dtype")};
  if (row.contains("tp")) parts.push_back("TP " + plain(row.at("tp")));
  std::string preset;
  for (const auto& [key, value] : row.at("shape").items()) {
    if (key == "preset") {
      preset = plain(value) + " ";
    } else if (value.is_array()) {
      parts.push_back(row.contains("doc_source") ? "packed from " + text_of(row, "doc_source")
                                                 : counted(std::ssize(value), "document"));
    } else if (key != "batch" || value != 1) {
      parts.push_back(key + " " + plain(value));
    }
  }
  return fmt::format("{}{}: {}", preset, text_of(row, "op"), fmt::join(parts, ", "));
}

std::string strategy_of(const Json& row) {
  return text_of(row, "strategy") + (row.contains("inner_cp") ? " (" + plain(row.at("inner_cp")) + ")" : "");
}

bool is_foreign(const Json& row) {
  return row.at("kernel") != "tuned" && row.at("kernel") != "stock";
}

bool is_disturbed(const Json& row) {
  return row.value("disturbed", false);
}

std::optional<Interval> interval_of(const Json& row, const std::string& ratio) {
  const auto found = row.find(ratio + "_interval");
  if (found == row.end() || found->is_null()) return std::nullopt;
  return Interval{found->at(0), found->at(1)};
}

const char* nearest_limit(const Json& row) {
  return number_of(row, "share_of_matmul") > number_of(row, "share_of_copy") ? "share_of_matmul"
                                                                             : "share_of_copy";
}

std::string cache_of(const Json& object) {
  return object.contains("cache") ? text_of(object, "cache") : "warm";
}

std::string timing_conditions_of(const Json& point) {
  return text_of(point, "timing") + " " + cache_of(point);
}

Results comparable_points(const Json& trend) {
  Results points;
  for (const Json& point : trend.at("points")) {
    if (number_of(point, "seconds")) points.push_back(&point);
  }
  if (points.empty()) return points;
  const Json* latest = points.back();
  std::erase_if(points, [&](const Json* point) {
    return point != latest &&
           (is_disturbed(*point) || timing_conditions_of(*point) != timing_conditions_of(*latest));
  });
  return points;
}

bool is_new_failure(const Json& trial) {
  return trial.value("failed", false) && !trial.value("known", false);
}

std::string rerun_of(const Json& item) {
  return shell_line(item.value("rerun", std::vector<std::string>{"cplab", "repro", text_of(item, "id")}));
}

std::optional<std::string> link_of(const Json& item) {
  const std::string source = text_of(item, "source");
  if (!source.starts_with("https://") && !source.starts_with("http://")) return std::nullopt;
  std::string link;
  for (const unsigned char c : source) {
    const bool stays =
        std::isalnum(c) != 0 || std::string_view("-._~:/?#@&=+,;%").find(c) != std::string::npos;
    link += stays ? std::string(1, c) : fmt::format("%{:02X}", c);
  }
  return link;
}

std::vector<ResultGroup> group_by(const Results& results,
                                  const std::function<std::string(const Json&)>& key) {
  std::vector<ResultGroup> groups;
  std::map<std::string, size_t> places;
  for (const Json* result : results) {
    const auto [place, is_new] = places.emplace(key(*result), groups.size());
    if (is_new) groups.push_back({place->first});
    groups[place->second].results.push_back(result);
  }
  return groups;
}

std::string tally(const Results& results, const char* key) {
  std::map<std::string, int64_t> counts;
  for (const Json* result : results) ++counts[text_of(*result, key)];
  std::vector<std::string> parts;
  for (const auto& [value, count] : counts) parts.push_back(with_commas(count) + " " + value);
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace cplab
