#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "reports/terminal/table.hpp"
#include "reports/terminal/terminal.hpp"
#include "support/text.hpp"

namespace cplab::terminal {
namespace {

/// Empty where the row has no such number.
template <class Format>
std::string cell(const Json& row, const char* key, const Format& format) {
  return row.contains(key) && row.at(key).is_number() ? format(row.at(key).get<double>()) : "";
}

std::string heading(const Json& row) {
  std::vector<std::string> parts{text_of(row, "pass"), text_of(row, "dtype")};
  if (row.contains("tp")) parts.push_back("TP " + row.at("tp").dump());
  for (const auto& [key, value] : row.at("shape").items()) {
    if (value.is_array()) {
      parts.push_back(counted(std::ssize(value), "document"));
    } else if (key != "batch" || value != 1) {
      parts.push_back(fmt::format("{} {}", key, value.is_string() ? value.get<std::string>() : value.dump()));
    }
  }
  return fmt::format("{}: {}\n", text_of(row, "op"), fmt::join(parts, ", "));
}

void add_row(Table& table, const Json& row) {
  std::string strategy = text_of(row, "strategy");
  if (row.contains("inner_cp")) strategy += fmt::format(" ({})", row.at("inner_cp").get<int>());
  std::vector<std::string> cells{strategy, text_of(row, "kernel"), with_commas(row.at("seq_len")),
                                 row.at("cp").dump()};
  if (row.at("status") != "ok") {
    table.add(cells, fmt::format("{}: {}", text_of(row, "status"), text_of(row, "reason")));
    return;
  }
  const auto fixed = [](double value) { return fmt::format("{:.2f}", value); };
  cells.insert(cells.end(),
               {cell(row, "seconds", format_seconds) + (row.at("timing") == "wall" ? " " : "*"),
                cell(row, "tokens_per_second", format_rate), cell(row, "efficiency", fixed),
                cell(row, "speedup", [](double value) { return fmt::format("{:.1f}x", value); }),
                cell(row, "share_of_copy", [](double value) { return fmt::format("{:.0f}%", 100 * value); }),
                cell(row, "flops_per_second", format_rate), cell(row, "peak_bytes", format_bytes),
                cell(row, "sent_bytes", format_bytes),
                cell(row, "max_error", [](double value) { return fmt::format("{:.1e}", value); })});
  table.add(cells);
}

}  // namespace

std::string render_bench(const Results& rows, const Json& environment) {
  std::vector<std::pair<std::string, Table>> tables;
  std::map<std::string, int64_t> statuses;
  bool by_compute = false;
  for (const Json* row : rows) {
    const std::string title = heading(*row);
    auto table = std::ranges::find_if(tables, [&](const auto& entry) { return entry.first == title; });
    if (table == tables.end()) {
      table =
          tables.emplace(table, title,
                         Table({"strategy", "kernel", ">tokens", ">CP", ">time ", ">tokens/s", ">efficiency",
                                ">vs stock", ">of copy", ">FLOP/s", ">peak", ">sent", ">error"}));
    }
    add_row(table->second, *row);
    ++statuses[text_of(*row, "status")];
    by_compute = by_compute || row->at("timing") == "compute";
  }

  std::string text;
  for (const auto& [title, table] : tables) text += title + table.to_text("  ") + '\n';
  if (by_compute) {
    text += fmt::format("* More ranks than {}: the slowest rank's own compute time, without the exchanges.\n",
                        text_of(environment, "device") == "cuda" ? "GPUs" : "cores");
  }
  text += fmt::format(
      "Peak and sent are the largest rank's. One rank copies {}/s and multiplies matrices at {}FLOP/s.\n",
      cell(environment, "copy_bytes_per_second", format_bytes),
      cell(environment, "matmul_flops_per_second", format_rate));
  if (environment.contains("link_bytes_per_second")) {
    text += fmt::format("{} on {}. Round a ring of them all, each sends {}/s, with a latency of {}.\n",
                        counted(environment.at("processes"), "process"),
                        counted(std::ssize(environment.at("hosts")), "host"),
                        cell(environment, "link_bytes_per_second", format_bytes),
                        cell(environment, "link_latency_seconds", format_seconds));
  }
  std::vector<std::string> counts;
  for (const auto& [status, count] : statuses) counts.push_back(fmt::format("{} {}", count, status));
  return text + fmt::format("{}: {}.\n", counted(std::ssize(rows), "row"), fmt::join(counts, ", "));
}

}  // namespace cplab::terminal
