#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "reports/sections/row_cells.hpp"
#include "reports/sections/sections.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

constexpr double kMovedTime = 1.1;
constexpr double kMovedMemory = 1.01;

bool has_moved(const Json& first, const Json& last, const char* key, double limit) {
  const auto before = number_of(first, key);
  const auto after = number_of(last, key);
  return before && after && (*after > *before * limit || *before > *after * limit);
}

std::string time_movement(const Json& trend) {
  const Results points = comparable_points(trend);
  if (points.empty() || !has_moved(*points.front(), *points.back(), "seconds", kMovedTime)) return "";
  return fmt::format("{} to {}", trim(marked_seconds(*points.front())), trim(marked_seconds(*points.back())));
}

/// Explains the times that the table marks or leaves out.
std::vector<std::string> point_notes(const Results& trends) {
  int64_t disturbed = 0;
  int64_t mixed = 0;
  for (const Json* trend : trends) {
    std::set<std::string> conditions;
    for (const Json& point : trend->at("points")) {
      if (is_disturbed(point)) ++disturbed;
      if (number_of(point, "seconds")) conditions.insert(timing_conditions_of(point));
    }
    if (conditions.size() > 1) ++mixed;
  }
  std::vector<std::string> notes;
  if (mixed > 0) {
    notes.push_back(
        fmt::format("The clock or the state of the caches changed for {}. A time is compared only "
                    "with those that were taken in the same way.",
                    counted(mixed, "row")));
  }
  if (disturbed > 0) {
    notes.push_back(
        fmt::format("The trends have {}. Such a time is marked !, and no other is compared with it.",
                    counted(disturbed, "disturbed time")));
  }
  return notes;
}

/// Returns how the outcome, the time and the peak changed from the first report to the last. A cell is empty
/// if its value has hardly changed.
std::vector<std::string> movement_of(const Json& trend) {
  const Json& points = trend.at("points");
  const Json& first = points.at(0);
  const Json& last = points.back();
  std::vector<std::string> states;
  for (const Json& point : points) {
    if (states.empty() || states.back() != state_of(point)) states.push_back(state_of(point));
  }
  return {states.size() > 1 ? fmt::format("{}", fmt::join(states, ", then ")) : "", time_movement(trend),
          has_moved(first, last, "peak_bytes", kMovedMemory)
              ? fmt::format("{} to {}", formatted(first, "peak_bytes", format_bytes),
                            formatted(last, "peak_bytes", format_bytes))
              : ""};
}

}  // namespace

Sections trend_sections(const Json& report) {
  const Results trends = results_of(report, "trend");
  if (trends.empty()) return {};
  Table table({"outcome", ">time", ">peak", "name"});
  for (const Json* trend : trends) {
    std::vector<std::string> cells = movement_of(*trend);
    if (std::ranges::all_of(cells, &std::string::empty)) continue;
    cells.push_back(text_of(*trend, "name"));
    const Json& last = trend->at("points").back();
    table.add(cells, is_disturbed(last) ? "disturbed" : "", tone_of(last));
  }
  std::vector<std::string> notes{
      fmt::format("Of {} found in more than one report, {} changed between the first report and the last. "
                  "Times are shown as measured, so they include changes in the machine's speed. Use cplab "
                  "compare to tell those from a regression.",
                  counted(std::ssize(trends), "result"), table.lines().size() - 1)};
  std::ranges::move(point_notes(trends), std::back_inserter(notes));
  std::set<std::string> machines;
  for (const Json& source : report.value("sources", Json::array()))
    machines.insert(describe_hardware(source.at("hardware")));
  if (machines.size() > 1)
    notes.push_back(fmt::format("The reports come from different hardware: {}.", fmt::join(machines, "; ")));
  return {{"Since the first report", table, notes}};
}

}  // namespace cplab
