#include <algorithm>
#include <cmath>

#include "reports/html/chart.hpp"
#include "reports/html/html.hpp"
#include "support/text.hpp"

namespace cplab::html {
namespace {

/// With more lines than this, each strategy gets charts of its own.
constexpr size_t kMostLines = 8;

std::string size_text(double value) {
  return format_size(std::llround(value));
}

std::string variant_of(const Json& row) {
  return std::string(
      trim(text_of(row, "strategy") + (row.at("kernel") == "tuned" ? "" : " " + text_of(row, "kernel"))));
}

std::string cp_of(const Json& row) {
  return "CP " + plain(row.at("cp"));
}

std::string length_of(const Json& row) {
  return format_size(row.at("seq_len")) + " tokens";
}

/// One way to plot rows: `key` varies along the x axis, and `held` names what is constant along each line.
struct View {
  const char* key;
  Axis axis;
  std::string (*held)(const Json&);
};

/// Returns a row's point at `x`, or nothing if the row does not have the figure.
using Plotter = std::function<std::optional<Point>(const Json& row, double x)>;

/// Plots a figure that does not depend on any clock.
Plotter amount(const char* key) {
  return [key](const Json& row, double x) {
    const auto value = number_of(row, key);
    return value ? std::optional(Point{x, *value}) : std::nullopt;
  };
}

Plotter speed(const char* key) {
  return [key](const Json& row, double x) -> std::optional<Point> {
    const auto value = number_of(row, key);
    if (!value) return std::nullopt;
    Point point = timed_point(x, *value, row);
    point.interval = interval_of(row, key);
    point.basis += key;  // A share of one limit is not joined to a share of the other.
    return point;
  };
}

Markup charts_of(const std::vector<ResultGroup>& lines, const View& view, const std::string& heading) {
  const auto series_of = [&](const Plotter& plotter) {
    std::vector<Series> series;
    for (const auto& [label, rows] : lines) {
      Series& one = series.emplace_back(Series{label});
      for (const Json* row : rows) {
        if (const auto point = plotter(*row, row->at(view.key))) one.points.push_back(*point);
      }
    }
    return series;
  };
  const auto plain_number = [](double value) { return fmt::format("{:.3g}", value); };
  const auto percentage = [](double value) { return fmt::format("{:.0f}%", 100 * value); };
  const std::vector<Series> throughput = series_of(speed("tokens_per_second"));
  Markup charts =
      chart(view.axis, {"Share of the machine's limit", Scale::linear, percentage},
            series_of([](const Json& row, double x) { return speed(nearest_limit(row))(row, x); }));
  charts += chart(view.axis, {"Throughput, tokens/s", Scale::logarithmic, format_rate}, throughput);
  charts += chart(view.axis, {"Efficiency", Scale::linear, plain_number}, series_of(speed("efficiency")));
  charts += chart(view.axis, {"Peak memory per rank", Scale::binary, format_bytes},
                  series_of(amount("peak_bytes")));
  charts += chart(view.axis, {"Error against float64", Scale::logarithmic, format_error},
                  series_of(amount("max_error")));
  return markup("<div class=\"view\"><h4>{}</h4>{}</div>\n<div class=\"charts\">\n{}</div>\n", heading,
                legend(throughput), charts);
}

Markup view_of(const Results& rows, const View& view) {
  const std::string heading = "By " + view.axis.title;
  const std::vector<ResultGroup> variants = group_by(rows, variant_of);
  const std::vector<ResultGroup> lines =
      group_by(rows, [&](const Json& row) { return variant_of(row) + ", " + view.held(row); });
  if (variants.size() > 1 && lines.size() <= kMostLines) return charts_of(lines, view, heading);
  Markup all;
  for (const auto& [variant, own] : variants)
    all += charts_of(group_by(own, view.held), view,
                     variant.empty() ? heading : fmt::format("{}: {}", heading, variant));
  return all;
}

Markup workload(const std::string& title, const Results& rows) {
  Results timed;
  std::ranges::copy_if(rows, std::back_inserter(timed),
                       [](const Json* row) { return row->at("status") == "ok"; });
  Markup charts;
  if (group_by(timed, cp_of).size() > 1)
    charts += view_of(timed, {"cp", {"CP size", Scale::binary, size_text}, length_of});
  if (group_by(timed, length_of).size() > 1)
    charts += view_of(timed, {"seq_len", {"length", Scale::binary, size_text}, cp_of});
  const bool failed = std::ranges::any_of(rows, has_failed);
  const auto disturbed = std::ranges::count_if(rows, [](const Json* row) { return is_disturbed(*row); });
  const Markup details =
      markup("<details{}><summary>{}: {}{}</summary>\n{}</details>\n",
             charts.empty() || failed ? " open" : "", counted(std::ssize(rows), "row"), tally(rows, "status"),
             disturbed > 0 ? fmt::format("; {} disturbed", disturbed) : "", table(bench_table(rows)));
  const size_t colon = title.find(':');
  const Markup heading =
      markup("<h3>{} <small>{}</small></h3>\n", title.substr(0, colon), title.substr(colon + 1));
  return failed ? markup("<div class=\"flagged bad\">\n{}{}</div>\n{}", heading, details, charts)
                : markup("{}{}{}", heading, charts, details);
}

}  // namespace

Markup benchmarks(const Json& report) {
  const Results rows = results_of(report, "bench");
  if (rows.empty()) return {};
  std::vector<std::string> remarks = bench_notes(report);
  if (std::ranges::any_of(rows, [](const Json* row) {
        return row->at("timing") == "compute" || row->at("timing") == "modelled";
      })) {
    remarks.insert(remarks.begin(),
                   "Hollow points do not include measured communication: they show compute time only, or a "
                   "modelled time. The tables mark those times with * and ~. No line joins the points of "
                   "different clocks.");
  }
  Markup failures;
  Markup others;
  for (const auto& [title, own] : group_by(rows, workload_of))
    (std::ranges::any_of(own, has_failed) ? failures : others) += workload(title, own);
  return markup("{}{}{}", failures, others, notes(remarks));
}

}  // namespace cplab::html
