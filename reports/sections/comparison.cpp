#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "reports/sections/sections.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

std::string value_of(const Json& comparison, const char* side) {
  const Json& value = comparison.at(side);
  if (!value.is_number()) return value.is_null() ? "" : plain(value);
  const std::string metric = text_of(comparison, "metric");
  const std::string disturbed = text_of(comparison, "disturbed");
  if (metric == "time") return (disturbed == side || disturbed == "both" ? "! " : "") + format_seconds(value);
  return metric == "error" ? format_error(value) : format_bytes(value);
}

std::string ratio_of(const Json& comparison) {
  return formatted(comparison, "ratio", [](double ratio) { return fmt::format("{:.2f}x", ratio); });
}

bool is_all_rows(const Json& comparison) {
  return text_of(comparison, "name").starts_with("all rows");
}

std::string method_of(const Json& report) {
  const Json how = report.at("environment").value("comparison", Json());
  if (how.is_null()) return "";
  std::vector<std::string> limits;
  for (const auto& [metric, limit] : how.at("thresholds").items())
    limits.push_back(fmt::format("{} {:g}x", folded(metric), limit.get<double>()));
  return fmt::format(
      "{} was compared with {}, {}. The thresholds on new / old are: {}.", text_of(how, "new"),
      text_of(how, "old"),
      how.at("method") == "paired"
          ? "by timing the two builds in turns"
          : "from stored reports. Where five rows or more have times to compare, each row's ratio is divided "
            "by the median row's, which takes out a change in the machine's speed",
      fmt::join(limits, ", "));
}

/// Counts the disturbed rows of each side. Most are `same`, and so appear in no table.
std::vector<std::string> disturbance_notes(const Results& comparisons) {
  std::vector<std::string> notes;
  for (const auto& entry :
       {std::pair("old", "which can hide a regression. Take the baseline again on an idle machine"),
        {"new", "so a slowdown there does not fail the comparison. Measure again on an idle machine"}}) {
    const auto count = std::ranges::count_if(comparisons, [&](const Json* one) {
      return text_of(*one, "disturbed") == entry.first || text_of(*one, "disturbed") == "both";
    });
    if (count == 0) continue;
    notes.push_back(fmt::format("The {} side has {} (marked !), {}.", entry.first,
                                counted(count, "disturbed row"), entry.second));
  }
  return notes;
}

}  // namespace

std::string describe_change(const Json& comparison) {
  std::vector<std::string> parts{text_of(comparison, "verdict")};
  const std::string before = value_of(comparison, "old");
  const std::string after = value_of(comparison, "new");
  for (const std::string& part :
       {ratio_of(comparison),
        before.empty() || after.empty() ? before + after : fmt::format("{} to {}", before, after),
        text_of(comparison, "note")}) {
    if (!part.empty()) parts.push_back(part);
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

Sections comparison_sections(const Json& report) {
  const Results all = results_of(report, "comparison");
  if (all.empty()) return {};
  Sections sections;
  const auto add = [&](const char* title, const std::function<bool(const Json&)>& belongs, Tone tone) {
    Table table({"metric", ">old", ">new", ">ratio", "name"});
    for (const Json* one : all) {
      if (!belongs(*one)) continue;
      table.add({text_of(*one, "metric"), value_of(*one, "old"), value_of(*one, "new"), ratio_of(*one),
                 text_of(*one, "name")},
                text_of(*one, "note"));
    }
    if (table.has_rows()) sections.push_back({.title = title, .table = table, .tone = tone});
  };
  const auto is_condition = [](const Json& one) {
    return one.at("metric") == "hardware" || one.at("metric") == "environment";
  };
  const auto has = [&](const char* verdict) {
    return [=](const Json& one) { return one.at("verdict") == verdict && !is_condition(one); };
  };
  add("Worse", has("worse"), Tone::bad);
  add("Missing from the new side", has("missing"), Tone::mild);
  add("Differences in hardware and environment", is_condition, Tone::mild);
  add("Noisy changes, which do not fail the comparison", has("noisy"), Tone::plain);
  add("Better", has("better"), Tone::plain);
  add("New", has("new"), Tone::plain);

  std::vector<std::string> notes;
  if (const std::string method = method_of(report); !method.empty()) notes.push_back(method);
  for (const Json* one : all) {
    if (is_all_rows(*one))
      notes.push_back(fmt::format("Time of {}: {}.", text_of(*one, "name"), describe_change(*one)));
  }
  std::ranges::move(disturbance_notes(all), std::back_inserter(notes));
  notes.push_back(fmt::format("{}: {}.", counted(std::ssize(all), "comparison"), tally(all, "verdict")));
  sections.push_back({.notes = notes});
  return sections;
}

}  // namespace cplab
