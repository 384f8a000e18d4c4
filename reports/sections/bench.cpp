#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "reports/sections/row_cells.hpp"
#include "reports/sections/sections.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

std::vector<std::string> first_cells(const Json& row) {
  return {strategy_of(row), text_of(row, "kernel"), with_commas(row.at("seq_len")), plain(row.at("cp"))};
}

/// The padding and imbalance columns, which stay empty if no row of the table has either.
struct Balance {
  explicit Balance(const Results& rows)
      : matters(std::ranges::any_of(rows, [](const Json* row) {
          return row->at("shape").contains("doc_lengths") || number_of(*row, "padding_waste") > 0 ||
                 number_of(*row, "imbalance") > 1.005;
        })) {}

  void append(std::vector<std::string>& cells, const Json& row) const {
    if (!matters) return cells.resize(cells.size() + 2);
    cells.push_back(
        formatted(row, "padding_waste", [](double share) { return fmt::format("{:.1f}%", 100 * share); }));
    cells.push_back(formatted(row, "imbalance", [](double ratio) { return fmt::format("{:.2f}", ratio); }));
  }

  bool matters;
};

std::string waiting_share(const Json& row) {
  const std::optional<double> waiting = number_of(row, "wait_seconds");
  if (!waiting || row.at("timing") == "compute" || row.at("cp") == 1) return "";
  return fmt::format("{:.0f}%", 100 * *waiting / row.at("seconds").get<double>());
}

std::string count_of(const Results& rows) {
  const auto disturbed = std::ranges::count_if(rows, [](const Json* row) { return is_disturbed(*row); });
  return fmt::format("{}: {}.{}", counted(std::ssize(rows), "row"), tally(rows, "status"),
                     disturbed == 0 ? ""
                                    : fmt::format(" {} {} disturbed.", with_commas(disturbed),
                                                  disturbed == 1 ? "was" : "were"));
}

/// Writes a link's bandwidth in powers of 1,000, as networks are rated and as --link is usually given.
std::string format_bandwidth(double bytes_per_second) {
  return format_rate(bytes_per_second) + "B/s";
}

/// Defines each of the ratios that some row has.
std::string ratio_formulas(const Results& rows) {
  std::vector<std::string_view> formulas;
  bool has_intervals = false;
  for (const auto& ratio :
       {std::pair("share_of_copy", "% copy = the time to copy as many bytes / time"),
        {"share_of_matmul", "% matmul = one rank's FLOP/s / those of a plain matrix product"},
        {"efficiency", "efficiency = time at CP 1 / (CP x time)"},
        {"speedup", "vs stock = the stock kernel's time / time"}}) {
    if (std::ranges::any_of(rows, [&](const Json* row) { return number_of(*row, ratio.first).has_value(); }))
      formulas.emplace_back(ratio.second);
  }
  for (const Json* row : rows)
    has_intervals = has_intervals || interval_of(*row, "efficiency") || interval_of(*row, "speedup");
  if (formulas.empty()) return "";
  return fmt::format("In each row, {}.{}", fmt::join(formulas, "; "),
                     has_intervals
                         ? " A ratio is the median over rounds, with one clock on both sides. Its "
                           "interval is in brackets: 95% from 6 rounds on, and the range with fewer."
                         : "");
}

/// Explains the marks beside the times.
std::vector<std::string> mark_notes(const Results& rows, const Json& environment) {
  const auto any = [&](const char* timing, bool solo) {
    return std::ranges::any_of(rows, [&](const Json* row) {
      return row->at("timing") == timing && row->contains("solo_rank") == solo;
    });
  };
  std::vector<std::string> notes;
  if (any("compute", false)) {
    notes.push_back(
        fmt::format("A time marked * is the slowest rank's compute time only. There were more ranks than {}, "
                    "so communication was left out.",
                    text_of(environment, "device") == "cuda" ? "GPUs" : "cores"));
  }
  if (any("compute", true)) {
    notes.emplace_back(
        "A time marked * is the compute time of the busiest rank, which ran alone and was not checked "
        "against the reference. Give --link to add modelled communication.");
  }
  if (any("modelled", true)) {
    const Json link = environment.value("modelled_link", Json());
    notes.push_back(fmt::format(
        "A time marked ~ is modelled. The busiest rank ran alone and was not checked against the reference. "
        "Its measured compute time is added to the time that it would wait on a link{}.",
        link.is_null() ? ""
                       : fmt::format(" of {} with a latency of {}",
                                     formatted(link, "bytes_per_second", format_bandwidth),
                                     formatted(link, "latency_seconds", format_seconds))));
  }
  if (std::ranges::any_of(rows, [](const Json* row) { return is_disturbed(*row); }))
    notes.emplace_back(kDisturbedNote);
  return notes;
}

Table plan_table(const Results& rows) {
  Table table({"strategy", "kernel", ">tokens", ">CP", ">padding", ">imbalance", ">peak", ">on this host"});
  const Balance balance(rows);
  for (const Json* row : rows) {
    std::vector<std::string> cells = first_cells(*row);
    if (row->at("status") != "skipped") {
      balance.append(cells, *row);
      cells.push_back(formatted(*row, "estimated_peak_bytes", format_bytes));
      cells.push_back(formatted(*row, "estimated_host_bytes", format_bytes));
    }
    const std::string status = row->at("status") == "planned" ? "" : text_of(*row, "status");
    table.add(cells, row->at("status") == "skipped" ? status + ": " + text_of(*row, "reason") : status);
  }
  return table;
}

}  // namespace

Table bench_table(const Results& rows) {
  Table table({"strategy", "kernel", ">tokens", ">CP", ">time ", ">waiting", ">tokens/s", ">of limit",
               ">efficiency", ">vs stock", ">FLOP/s", ">peak", ">sent", ">padding", ">imbalance", ">error",
               "method"});
  const Balance balance(rows);
  for (const Json* one : rows) {
    const Json& row = *one;
    std::vector<std::string> cells = first_cells(row);
    if (row.at("status") != "ok") {
      table.add(cells, fmt::format("{}: {}", text_of(row, "status"), text_of(row, "reason")),
                row.at("status") == "failed" ? Tone::bad : Tone::plain);
      continue;
    }
    cells.insert(cells.end(),
                 {marked_seconds(row), waiting_share(row), formatted(row, "tokens_per_second", format_rate),
                  limit_cell(row), efficiency_cell(row), speedup_cell(row),
                  formatted(row, "flops_per_second", format_rate), formatted(row, "peak_bytes", format_bytes),
                  formatted(row, "sent_bytes", format_bytes)});
    balance.append(cells, row);
    cells.push_back(formatted(row, "max_error", format_error));
    cells.push_back(text_of(row, "method"));
    table.add(cells, is_disturbed(row) ? "disturbed" : "", is_disturbed(row) ? Tone::mild : Tone::plain);
  }
  return table;
}

std::string bench_figures(const Json& row) {
  const Table table = bench_table({&row});
  std::vector<std::string> figures;
  for (const size_t column : table.used_columns()) {
    figures.push_back(fmt::format("{} {}", trim(table.lines().front().cells[column]),
                                  trim(table.lines().back().cells[column])));
  }
  return fmt::format("{}", fmt::join(figures, ", "));
}

std::vector<std::string> bench_notes(const Json& report) {
  const Results rows = results_of(report, "bench");
  const Json& environment = report.at("environment");
  std::vector<std::string> notes = mark_notes(rows, environment);
  if (std::ranges::any_of(rows, [](const Json* row) { return is_foreign(*row); })) {
    notes.emplace_back(
        "The subject's rows ran in the subject's own processes, after cplab's rows. Their memory and traffic "
        "were not measured.");
  }
  if (environment.contains("cache")) {
    notes.emplace_back(cache_of(environment) == "cold"
                           ? "The caches were flushed before each timed step."
                           : "The caches were warm, which favours a shard that fits in them.");
  }
  if (const std::string formulas = ratio_formulas(rows); !formulas.empty()) notes.push_back(formulas);
  notes.emplace_back(
      "Peak is the most memory that any rank used, and sent is the most that any rank sent in a step.");
  if (environment.contains("copy_bytes_per_second")) {
    notes.back() += fmt::format(" On this machine, one rank copies {}/s and multiplies matrices at {}FLOP/s.",
                                formatted(environment, "copy_bytes_per_second", format_bytes),
                                formatted(environment, "matmul_flops_per_second", format_rate));
  }
  if (environment.contains("link_bytes_per_second")) {
    notes.push_back(fmt::format(
        "The job had {} on {}. When each sends to the next in a ring, the slowest sends {}, with a latency "
        "of {}.",
        counted(environment.at("processes"), "process"), counted(std::ssize(environment.at("hosts")), "host"),
        formatted(environment, "link_bytes_per_second", format_bandwidth),
        formatted(environment, "link_latency_seconds", format_seconds)));
  }
  std::ranges::move(undecided_notes(report), std::back_inserter(notes));
  notes.push_back(count_of(rows));
  return notes;
}

Sections bench_sections(const Json& report) {
  Sections sections;
  for (const auto& [workload, rows] : group_by(results_of(report, "bench"), workload_of))
    sections.push_back({workload, bench_table(rows)});
  if (!sections.empty()) sections.push_back({.notes = bench_notes(report)});
  return sections;
}

Sections plan_sections(const Json& report) {
  const Results all = results_of(report, "plan");
  if (all.empty()) return {};
  Sections sections;
  for (const auto& [workload, rows] : group_by(all, workload_of))
    sections.push_back({workload, plan_table(rows)});
  std::vector<std::string> notes{
      "Nothing was run. Peak is the estimated memory of one rank. The last column adds the other ranks that "
      "run on this host, and the check against the reference."};
  if (std::ranges::any_of(all, [](const Json* row) { return row->at("shape").contains("preset"); }))
    notes.emplace_back(kPresetCaveat);
  if (std::ranges::any_of(all, [](const Json* row) { return row->at("status") == "too_large"; })) {
    notes.push_back(
        fmt::format("A row that is too_large needs more than the {} of memory that is free here. A sweep "
                    "that has one will be refused.",
                    formatted(report.at("environment").at("hardware"), "free_memory_bytes", format_bytes)));
  }
  notes.push_back(count_of(all));
  sections.push_back({.notes = notes});
  return sections;
}

}  // namespace cplab
