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

Markup charts_of(const std::vector<ResultGroup>& lines, const View& view, const std::string& heading) {
  const auto series_of = [&](const char* key) {
    std::vector<Series> series;
    for (const auto& [label, rows] : lines) {
      Series& one = series.emplace_back(Series{label});
      const bool is_speed =
          std::string_view(key) == "tokens_per_second" || std::string_view(key) == "efficiency";
      for (const Json* row : rows) {
        if (const auto value = number_of(*row, key))
          one.points.push_back({row->at(view.key), *value, is_speed && row->at("timing") != "wall"});
      }
    }
    return series;
  };
  const auto plain_number = [](double value) { return fmt::format("{:.3g}", value); };
  Markup charts = chart(view.axis, {"Throughput, tokens/s", Scale::logarithmic, format_rate},
                        series_of("tokens_per_second"));
  charts += chart(view.axis, {"Peak memory per rank", Scale::binary, format_bytes}, series_of("peak_bytes"));
  charts += chart(view.axis, {"Efficiency", Scale::linear, plain_number}, series_of("efficiency"));
  charts += chart(view.axis, {"Error against the float64 reference", Scale::logarithmic, format_error},
                  series_of("max_error"));
  return markup("<div class=\"view\"><h4>{}</h4>{}</div>\n<div class=\"charts\">\n{}</div>\n", heading,
                legend(series_of(view.key)), charts);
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
  const bool failed =
      std::ranges::any_of(rows, [](const Json* row) { return row->at("status") == "failed"; });
  const size_t colon = title.find(':');
  return markup("<h3>{} <small>{}</small></h3>\n{}<details{}><summary>{}: {}</summary>\n{}</details>\n",
                title.substr(0, colon), title.substr(colon + 1), charts,
                charts.empty() || failed ? " open" : "", counted(std::ssize(rows), "row"),
                tally(rows, "status"), table(bench_table(rows)));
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
                   "modelled time. The tables mark those times with * and ~.");
  }
  Markup all = notes(remarks);
  for (const auto& [title, own] : group_by(rows, workload_of)) all += workload(title, own);
  return all;
}

}  // namespace cplab::html
