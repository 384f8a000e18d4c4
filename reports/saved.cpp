#include "reports/saved.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "reports/report.hpp"
#include "reports/terminal/terminal.hpp"
#include "support/error.hpp"
#include "support/input_file.hpp"
#include "support/json_fields.hpp"

namespace cplab {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRemedy = "Give a file that cplab has written with --json.";
constexpr const char* kFolderRemedy = "Give a folder with .json files that cplab has written.";
constexpr std::array kReportEndings{".json", ".json.gz", ".json.xz", ".json.bz2"};

bool looks_like_report(const Json& json) {
  return json.contains("schema_version") && json.contains("results");
}

/// What comparisons and plots do arithmetic on.
void check_row(const Field& row) {
  row.at("name").text();
  row.at("cp").integer(1, limits::kWorldSize);
  row.at("seq_len").integer(1, limits::kSequenceTokens);
  for (const char* key : {"peak_bytes", "sent_bytes"}) {
    if (const auto bytes = row.find(key)) bytes->integer(0, INT64_MAX);
  }
  if (const auto error = row.find("max_error")) error->number();
  if (const auto disturbed = row.find("disturbed")) disturbed->boolean();
  if (const auto count = row.find("disturbed_processes")) count->integer(0, INT32_MAX);
  for (const char* key : {"tp", "inner_cp"}) {
    if (const auto size = row.find(key)) size->integer(1, limits::kWorldSize);
  }
  for (const char* key :
       {"efficiency_interval", "speedup_interval", "share_of_copy_interval", "share_of_matmul_interval"}) {
    const auto interval = row.find(key);
    if (!interval) continue;
    const std::vector<Field> ends = interval->list();
    if (ends.size() != 2 || ends[0].number() < 0 || ends[0].number() > ends[1].number())
      throw InputError(interval->path() + " is not a low end and a high end.", kRemedy);
  }
  std::vector<Field> times = row.at("samples").list();
  if (row.at("status").text() != "ok") return;
  if (times.empty()) throw InputError(row.path() + " is ok, but has no samples.", kRemedy);
  times.push_back(row.at("seconds"));
  for (const Field& time : times) {
    if (time.number() <= 0) throw InputError(time.path() + " is not above 0.", kRemedy);
  }
}

void check(const Json& json) {
  if (!looks_like_report(json)) throw InputError("it is not a cplab report.", kRemedy);
  const Field report(json, "");
  require_version(report.at("schema_version"), Report::kSchemaVersion);
  report.at("command").text();
  parse_choice("status", report.at("status").text(), {"pass", "fail", "error"});
  report.at("environment").at("hardware");
  for (const Field& result : report.at("results").list()) {
    const std::string type = result.at("type").text();
    if (type == "bench") check_row(result);
    if (type == "case") result.at("id").text();
  }
}

Json read_any(const fs::path& path) {
  return reading(path.string(), [&] { return parse_json(read_text(path, limits::kReportBytes)); });
}

SavedReport checked(const fs::path& path, Json json) {
  reading(path.string(), [&] { check(json); });
  using_saved(path.string(), [&] { terminal::render(json); });  // It reads most of the rest.
  return {path.string(), std::move(json)};
}

}  // namespace

void using_saved(const std::string& source, const std::function<void()>& use) {
  try {
    use();
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    throw InputError(
        fmt::format("{}: not a whole report: {}.", source, what.substr(what.find("] ") + 2, 300)), kRemedy);
  }
}

SavedReport read_report(const fs::path& path) {
  return checked(path, read_any(path));
}

std::vector<fs::path> report_files(const fs::path& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return {path};
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator(path, error)) {
    const std::string name = folded(entry.path().filename().string());
    const auto has_ending = [&](std::string_view ending) { return name.ends_with(ending); };
    if (!name.starts_with('.') && std::ranges::any_of(kReportEndings, has_ending)) files.push_back(entry);
  }
  if (error) throw InputError(fmt::format("{}: {}.", path.string(), error.message()), kFolderRemedy);
  std::ranges::sort(files);
  return files;
}

std::vector<SavedReport> read_reports(const fs::path& path) {
  if (std::error_code ignored; !fs::is_directory(path, ignored)) return {read_report(path)};
  std::vector<SavedReport> reports;
  for (const fs::path& file : report_files(path)) {
    // Traces, sweeps and Google Benchmark's own output may lie beside them.
    if (Json json = read_any(file); looks_like_report(json))
      reports.push_back(checked(file, std::move(json)));
  }
  if (!reports.empty()) return reports;
  throw InputError(path.string() + ": the folder holds no report.", kFolderRemedy);
}

}  // namespace cplab
