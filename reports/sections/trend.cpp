#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "reports/sections/sections.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

constexpr double kMovedTime = 1.1;
constexpr double kMovedMemory = 1.01;

std::string state_of(const Json& point) {
  return text_of(point, "verdict") + text_of(point, "status");
}

/// Returns how the outcome, the time and the peak changed from the first report to the last. A cell is empty
/// if its value has hardly changed.
std::vector<std::string> movement_of(const Json& trend) {
  const Json& points = trend.at("points");
  const Json& first = points.at(0);
  const Json& last = points.back();
  const auto change = [&](const char* key, double limit, std::string (*format)(double)) -> std::string {
    const auto before = number_of(first, key);
    const auto after = number_of(last, key);
    if (!before || !after || (*after <= *before * limit && *before <= *after * limit)) return "";
    return fmt::format("{} to {}", format(*before), format(*after));
  };
  std::vector<std::string> states;
  for (const Json& point : points) {
    if (states.empty() || states.back() != state_of(point)) states.push_back(state_of(point));
  }
  return {states.size() > 1 ? fmt::format("{}", fmt::join(states, ", then ")) : "",
          change("seconds", kMovedTime, format_seconds), change("peak_bytes", kMovedMemory, format_bytes)};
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
    table.add(cells);
  }
  std::vector<std::string> notes{
      fmt::format("Of {} found in more than one report, {} changed between the first report and the last. "
                  "Times are shown as measured, so they include changes in the machine's speed. Use cplab "
                  "compare to tell those from a regression.",
                  counted(std::ssize(trends), "result"), table.lines().size() - 1)};
  std::set<std::string> machines;
  for (const Json& source : report.value("sources", Json::array()))
    machines.insert(describe_hardware(source.at("hardware")));
  if (machines.size() > 1)
    notes.push_back(fmt::format("The reports come from different hardware: {}.", fmt::join(machines, "; ")));
  return {{"Since the first report", table, notes}};
}

}  // namespace cplab
