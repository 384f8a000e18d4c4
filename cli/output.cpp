#include "cli/output.hpp"

#include <array>
#include <filesystem>
#include <iostream>
#include <utility>

#include "cli/flags.hpp"
#include "reports/formats.hpp"
#include "reports/output_file.hpp"
#include "reports/terminal/terminal.hpp"
#include "support/error.hpp"

namespace cplab::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kUnfinished = ".unfinished";

struct Writer {
  const char* flag;
  const char* help;
  std::string (*render)(const Json&);
};

/// In the order of `Format`.
constexpr auto kWriters = std::to_array<Writer>({
    {"--json", "Write the report here; for any of these, - is stdout", report_text},
    {"--html", "Write one page that needs no network", to_html},
    {"--markdown", "Write a job summary", to_markdown},
    {"--junit", "Write JUnit XML", to_junit},
    {"--csv", "Write a line for each result", to_csv},
    {"--trace", "Write one step of each row as a Chrome trace, for Perfetto", to_trace},
});

const Writer& writer_of(Format format) {
  return kWriters.at(static_cast<size_t>(format));
}

bool has_contents(const fs::path& path) {
  std::error_code error;
  return fs::file_size(path, error) > 0 && !error;
}

}  // namespace

bool is_output_flag(std::string_view flag) {
  return std::ranges::any_of(kWriters, [&](const Writer& writer) { return flag == writer.flag; });
}

std::string render(Format format, const Json& report) {
  return writer_of(format).render(report);
}

void Output::declare(CLI::App& app, const std::vector<Format>& formats) {
  app.option_defaults()->group("Output");
  const auto add = [&](Format format) {
    add_flag_value(app, writer_of(format).flag, "FILE", writer_of(format).help,
                   [this, format](const std::string& path) { files[format] = path; });
  };
  add(Format::json);
  std::ranges::for_each(formats, add);
  app.add_flag("-q,--quiet", quiet, "Show no progress");
}

bool Output::uses_stdout() const {
  return std::ranges::any_of(files, [](const auto& file) { return file.second == "-"; });
}

void Output::silence() {
  quiet = true;
  silenced_ = true;
}

std::optional<std::string> Output::json_file() const {
  const auto json = files.find(Format::json);
  if (json == files.end() || json->second == "-" || is_special(json->second)) return std::nullopt;
  return json->second;
}

std::string Output::spare_path() const {
  const std::optional<std::string> json = json_file();
  return json && has_contents(*json) ? *json + kUnfinished : json.value_or("");
}

void Output::prepare() {
  if (silenced_) return;
  std::vector<std::pair<std::string, std::string>> taken;  // Each path, and who has it.
  for (const std::string& input : inputs) taken.emplace_back(input, "an input");
  for (const auto& [format, path] : files) {
    for (const auto& [other, owner] : taken) {
      if (path == "-" ? other != "-" : !is_same_file(path, other)) continue;
      throw InputError(fmt::format("{} {} is also {}.", writer_of(format).flag, quote(path), owner),
                       "Give it a file of its own.");
    }
    taken.emplace_back(path, fmt::format("where {} writes", writer_of(format).flag));
    if (path != "-") require_writable(path);
  }
  unfinished_path_ = spare_path();
}

std::optional<std::string> Output::report_to_resume() {
  const std::optional<std::string> json = json_file();
  if (!json)
    throw InputError("--resume has no report to carry on.", "Give it the same --json FILE as the first run.");
  std::optional<std::string> latest;
  for (const std::string& path : {*json, *json + kUnfinished}) {
    if (has_contents(path) && (!latest || fs::last_write_time(path) >= fs::last_write_time(*latest)))
      latest = path;
  }
  return latest;
}

void Output::take_over(const std::string& path, bool was_finished) {
  const std::scoped_lock lock(mutex_);
  if (!was_finished) unfinished_path_ = path;
}

void Output::save_unfinished(const Report& report) {
  const std::scoped_lock lock(mutex_);
  if (!published_ && !unfinished_path_.empty()) write_file(unfinished_path_, report.unfinished_text());
}

void Output::publish(const Report& report, bool finished) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(published_, true) || silenced_) return;
  if (unfinished_path_.empty()) unfinished_path_ = spare_path();  // The run may have failed before `prepare`.
  const Json whole = report.to_json();
  // The tables come first, so that a report that cannot be saved is at least seen.
  if (shows_tables && !uses_stdout()) std::cout << terminal::render(whole) << std::flush;
  for (const auto& [format, given] : files) {
    const bool is_report = format == Format::json && json_file();
    const std::string& path = is_report && !finished ? unfinished_path_ : given;
    if (path == "-") {
      std::cout << render(format, whole);
      continue;
    }
    // A run that never got going must not take the place of the rows that an interrupted one has saved.
    if (is_report && !finished && report.size() == 0 && has_contents(path)) continue;
    write_file(path, render(format, whole));
    if (std::error_code ignored; is_report && finished) fs::remove(path + kUnfinished, ignored);
    if (!quiet) std::cerr << "Wrote " << printable(path) << '\n';
  }
  if (!std::cout.flush()) throw MachineError("cannot write to stdout.");
}

}  // namespace cplab::cli
