#include <algorithm>
#include <cmath>
#include <map>

#include "reports/html/chart.hpp"
#include "reports/html/html.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace cplab::html {
namespace {

std::vector<double> values_of(const Json& trend, const char* key) {
  std::vector<double> values;
  for (const Json& point : trend.at("points")) {
    if (const auto value = number_of(point, key)) values.push_back(*value);
  }
  return values;
}

/// Makes a line for each operation. A point is the median, over that operation's rows, of value in this run /
/// value in the row's first run.
std::vector<Series> relative(const Results& rows, const char* key, const std::vector<std::string>& runs) {
  std::vector<Series> series;
  for (const auto& [op, trends] : group_by(rows, [](const Json& trend) { return text_of(trend, "op"); })) {
    std::map<double, std::vector<double>> by_run;
    for (const Json* trend : trends) {
      const std::vector<double> values = values_of(*trend, key);
      for (const Json& point : trend->at("points")) {
        const auto run = std::ranges::lower_bound(runs, text_of(point, "started")) - runs.begin();
        if (const auto value = number_of(point, key); value && values.front() > 0)
          by_run[static_cast<double>(run)].push_back(*value / values.front());
      }
    }
    Series& one = series.emplace_back(Series{op});
    for (const auto& [run, ratios] : by_run) one.points.push_back({run, median(ratios)});
  }
  return series;
}

Markup charts_of(const Results& rows) {
  std::vector<std::string> runs;
  for (const Json* trend : rows) {
    for (const Json& point : trend->at("points")) runs.push_back(text_of(point, "started"));
  }
  if (runs.empty()) return {};
  std::ranges::sort(runs);
  runs.erase(std::ranges::unique(runs).begin(), runs.end());
  // A label is the month and day of "2026-01-31T02:00:00Z", or the time if all the runs were on one day.
  const size_t from = runs.front().substr(0, 10) == runs.back().substr(0, 10) ? 11 : 5;
  const Axis when{"started", Scale::linear, [&](double run) {
                    const std::string& started = runs.at(std::llround(run));
                    return started.size() > from ? started.substr(from, 5) : started;
                  }};
  const auto times = [](double ratio) { return fmt::format("{:.3g}x", ratio); };
  const std::vector<Series> seconds = relative(rows, "seconds", runs);
  return markup(
      "<div class=\"view\"><h4>Change since the first run, as the median over each operation's "
      "rows</h4>{}</div>\n<div "
      "class=\"charts\">\n{}{}</div>\n",
      legend(seconds), chart(when, {"Time", Scale::linear, times}, seconds),
      chart(when, {"Peak memory per rank", Scale::linear, times}, relative(rows, "peak_bytes", runs)));
}

Markup outcomes_of(const Json& trend) {
  Markup marks;
  for (const Json& point : trend.at("points")) {
    const std::string state = text_of(point, "verdict") + text_of(point, "status");
    marks +=
        markup(R"(<i class="mark {}" title="{}: {}"></i>)", tone_of(state), text_of(point, "started"), state);
  }
  return marks;
}

Markup history_cell(const Json& trend, const char* key, std::string (*format)(double)) {
  const std::vector<double> values = values_of(trend, key);
  return markup(R"(<td class="number">{} {}</td>)", values.empty() ? "" : format(values.back()),
                sparkline(values));
}

Markup folded_table(const std::string& summary, const Markup& rows) {
  return markup(
      "<details><summary>{}</summary><div class=\"scroll\" "
      "tabindex=\"0\"><table>\n{}</table></div></details>\n",
      summary, rows);
}

}  // namespace

Markup trends(const Json& report) {
  Results rows;
  Markup case_lines;
  Markup row_lines = markup(
      R"(<tr><th>runs</th><th class="number">time</th><th class="number">peak</th><th>name</th></tr>)");
  for (const Json* trend : results_of(report, "trend")) {
    const bool is_row = trend->at("of") == "bench";
    if (is_row) rows.push_back(trend);
    const Markup numbers = is_row ? markup("{}{}", history_cell(*trend, "seconds", format_seconds),
                                           history_cell(*trend, "peak_bytes", format_bytes))
                                  : Markup();
    (is_row ? row_lines : case_lines) += markup("<tr><td>{}</td>{}<td class=\"name\">{}</td></tr>\n",
                                                outcomes_of(*trend), numbers, text_of(*trend, "name"));
  }
  Markup all = charts_of(rows);
  if (!case_lines.empty()) all += folded_table("Every case, run by run", case_lines);
  if (!rows.empty()) all += folded_table("Every row, run by run", row_lines);
  return all += sections(trend_sections(report));
}

}  // namespace cplab::html
