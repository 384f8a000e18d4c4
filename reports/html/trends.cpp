#include <algorithm>
#include <cmath>
#include <map>

#include "reports/html/chart.hpp"
#include "reports/html/html.hpp"
#include "reports/sections/row_cells.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace cplab::html {
namespace {

Results points_of(const Json& trend) {
  Results points;
  for (const Json& point : trend.at("points")) points.push_back(&point);
  return points;
}

/// Returns value in each run / value in the row's first run. A time is divided by the first undisturbed one
/// that has the same clock and state of the caches, or by the first of those if all were disturbed.
std::vector<Point> changes_of(const Json& trend, const char* key, const std::vector<std::string>& runs) {
  const bool is_time = std::string_view(key) == "seconds";
  Results points = points_of(trend);
  std::erase_if(points, [&](const Json* point) { return number_of(*point, key).value_or(0) <= 0; });
  const auto basis_of = [&](const Json& point) { return is_time ? timing_conditions_of(point) : ""; };
  std::vector<Point> changes;
  for (const auto& [basis, alike] : group_by(points, basis_of)) {
    const Json& first =
        *std::ranges::min(alike, {}, [&](const Json* one) { return is_time && is_disturbed(*one); });
    for (const Json* point : alike) {
      const auto run =
          static_cast<double>(std::ranges::lower_bound(runs, text_of(*point, "started")) - runs.begin());
      const double ratio = point->at(key).get<double>() / first.at(key).get<double>();
      changes.push_back(is_time ? timed_point(run, ratio, *point) : Point{run, ratio});
    }
  }
  return changes;
}

/// Makes a series for each operation. A point is the median change of its rows that were timed in one way. It
/// leaves out the disturbed rows, unless they all were.
std::vector<Series> relative(const Results& rows, const char* key, const std::vector<std::string>& runs) {
  std::vector<Series> series;
  for (const auto& [op, trends] : group_by(rows, [](const Json& trend) { return text_of(trend, "op"); })) {
    std::map<std::pair<double, std::string>, std::vector<Point>> by_run;
    for (const Json* trend : trends) {
      for (const Point& point : changes_of(*trend, key, runs))
        by_run[{point.x, point.basis}].push_back(point);
    }
    Series& one = series.emplace_back(Series{op});
    for (auto& [run, points] : by_run) {
      if (!std::ranges::all_of(points, &Point::is_disturbed))
        std::erase_if(points, std::mem_fn(&Point::is_disturbed));
      std::vector<double> ratios;
      for (const Point& point : points) ratios.push_back(point.y);
      one.points.emplace_back(points.front()).y = median(ratios);
    }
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
    marks += markup(R"(<i class="mark {}" title="{}: {}{}"></i>)", class_of(tone_of(point)),
                    text_of(point, "started"), state_of(point), is_disturbed(point) ? ", disturbed" : "");
  }
  return marks;
}

Markup history_cell(const std::string& latest, const Results& points, const char* key) {
  std::vector<double> values;
  for (const Json* point : points) {
    if (const auto value = number_of(*point, key)) values.push_back(*value);
  }
  return markup(R"(<td class="number">{} {}</td>)", latest, sparkline(values));
}

Markup history_cells(const Json& trend) {
  const Results timed = comparable_points(trend);
  if (timed.empty()) return markup("<td></td><td></td>");
  const Json& latest = *timed.back();
  return markup("{}{}", history_cell(marked_seconds(latest), timed, "seconds"),
                history_cell(formatted(latest, "peak_bytes", format_bytes), points_of(trend), "peak_bytes"));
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
  Results all_trends = results_of(report, "trend");
  const auto ends_in_failure = [](const Json* trend) {
    const Json& points = trend->at("points");
    return has_failed(&points.at(points.size() - 1));
  };
  std::ranges::stable_partition(all_trends, ends_in_failure);
  for (const Json* trend : all_trends) {
    const bool is_row = trend->at("of") == "bench";
    if (is_row) rows.push_back(trend);
    (is_row ? row_lines : case_lines) +=
        markup("<tr class=\"{}\"><td>{}</td>{}<td class=\"name\">{}</td></tr>\n",
               ends_in_failure(trend) ? "bad" : "", outcomes_of(*trend),
               is_row ? history_cells(*trend) : Markup(), text_of(*trend, "name"));
  }
  Markup all = charts_of(rows);
  if (!case_lines.empty()) all += folded_table("Every case, run by run", case_lines);
  if (!rows.empty()) all += folded_table("Every row, run by run", row_lines);
  return all += sections(trend_sections(report));
}

}  // namespace cplab::html
