#include <fmt/format.h>

#include <algorithm>

#include "reports/sections/sections.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

std::vector<std::string> first_cells(const Json& row) {
  return {strategy_of(row), text_of(row, "kernel"), with_commas(row.at("seq_len")), plain(row.at("cp"))};
}

/// Padding and imbalance, unless there is none in the whole table.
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
  return fmt::format("{}: {}.", counted(std::ssize(rows), "row"), tally(rows, "status"));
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

std::string marked_seconds(const Json& row) {
  const std::string timing = text_of(row, "timing");
  const char* mark = timing == "compute" ? "*" : "~";
  return formatted(row, "seconds", format_seconds) + (timing == "wall" ? " " : mark);
}

Table bench_table(const Results& rows) {
  Table table({"strategy", "kernel", ">tokens", ">CP", ">time ", ">waiting", ">tokens/s", ">efficiency",
               ">vs stock", ">of copy", ">FLOP/s", ">peak", ">sent", ">padding", ">imbalance", ">error"});
  const Balance balance(rows);
  for (const Json* one : rows) {
    const Json& row = *one;
    std::vector<std::string> cells = first_cells(row);
    if (row.at("status") != "ok") {
      table.add(cells, fmt::format("{}: {}", text_of(row, "status"), text_of(row, "reason")));
      continue;
    }
    cells.insert(
        cells.end(),
        {marked_seconds(row), waiting_share(row), formatted(row, "tokens_per_second", format_rate),
         formatted(row, "efficiency", [](double value) { return fmt::format("{:.2f}", value); }),
         formatted(row, "speedup", [](double value) { return fmt::format("{:.1f}x", value); }),
         formatted(row, "share_of_copy", [](double value) { return fmt::format("{:.0f}%", 100 * value); }),
         formatted(row, "flops_per_second", format_rate), formatted(row, "peak_bytes", format_bytes),
         formatted(row, "sent_bytes", format_bytes)});
    balance.append(cells, row);
    cells.push_back(formatted(row, "max_error", format_error));
    table.add(cells);
  }
  return table;
}

std::vector<std::string> bench_notes(const Json& report) {
  const Results rows = results_of(report, "bench");
  const Json& environment = report.at("environment");
  const auto any = [&](const char* timing, bool solo) {
    return std::ranges::any_of(rows, [&](const Json* row) {
      return row->at("timing") == timing && row->contains("solo_rank") == solo;
    });
  };
  std::vector<std::string> notes;
  if (any("compute", false)) {
    notes.push_back(
        fmt::format("* More ranks than {}: the slowest rank's own compute time, without the exchanges.",
                    text_of(environment, "device") == "cuda" ? "GPUs" : "cores"));
  }
  if (any("compute", true))
    notes.emplace_back(
        "* The busiest rank's compute time, run alone and unchecked. --link adds modelled exchanges.");
  if (any("modelled", true)) {
    const Json link = environment.value("modelled_link", Json());
    notes.push_back(fmt::format(
        "~ Modelled: the busiest rank's measured compute time, run alone and unchecked, plus its waits for a "
        "link{}.",
        link.is_null()
            ? ""
            : fmt::format(" of {}/s with a latency of {}", formatted(link, "bytes_per_second", format_bytes),
                          formatted(link, "latency_seconds", format_seconds))));
  }
  if (std::ranges::any_of(rows, [](const Json* row) { return is_foreign(*row); })) {
    notes.emplace_back(
        "A subject's rows ran in its own processes, after cplab's, and their memory and traffic are not "
        "known.");
  }
  notes.emplace_back("Peak and sent are the largest rank's.");
  if (environment.contains("copy_bytes_per_second")) {
    notes.back() += fmt::format(" One rank copies {}/s and multiplies matrices at {}FLOP/s.",
                                formatted(environment, "copy_bytes_per_second", format_bytes),
                                formatted(environment, "matmul_flops_per_second", format_rate));
  }
  if (environment.contains("link_bytes_per_second")) {
    notes.push_back(fmt::format("{} on {}. Round a ring of them all, each sends {}/s, with a latency of {}.",
                                counted(environment.at("processes"), "process"),
                                counted(std::ssize(environment.at("hosts")), "host"),
                                formatted(environment, "link_bytes_per_second", format_bytes),
                                formatted(environment, "link_latency_seconds", format_seconds)));
  }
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
      "Nothing was run. Peak is an estimate for one rank; the host also holds the other thread ranks and the "
      "check."};
  if (std::ranges::any_of(all, [](const Json* row) { return row->at("shape").contains("preset"); }))
    notes.emplace_back(kPresetCaveat);
  if (std::ranges::any_of(all, [](const Json* row) { return row->at("status") == "too_large"; })) {
    notes.push_back(
        fmt::format("A sweep with a row that is too_large for the {} that is free here will be refused.",
                    formatted(report.at("environment").at("hardware"), "free_memory_bytes", format_bytes)));
  }
  notes.push_back(count_of(all));
  sections.push_back({.notes = notes});
  return sections;
}

}  // namespace cplab
