#include "cli/output.hpp"

#include <array>
#include <filesystem>
#include <functional>
#include <iostream>
#include <ranges>
#include <utility>

#include "cli/flags.hpp"
#include "reports/formats.hpp"
#include "reports/output_file.hpp"
#include "reports/terminal/terminal.hpp"
#include "support/error.hpp"
#include "support/machine.hpp"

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

/// That file if it holds nothing yet, or else the one beside it.
std::string spare_for(const std::string& path) {
  return has_contents(path) ? path + kUnfinished : path;
}

[[noreturn]] void refuse_clash(Format format, const std::string& path, const std::string& owner) {
  throw InputError(fmt::format("{} {} is also {}.", writer_of(format).flag, quote(path), owner),
                   "Give it a file of its own.");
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

void Output::require_apart(const std::string& path, const std::string& owner) const {
  for (const auto& [format, own] : files) {
    if (own != "-" && is_same_file(own, path)) refuse_clash(format, own, owner);
  }
}

void Output::prepare() {
  if (silenced_) return;
  for (const std::string& input : inputs) require_apart(input, "an input");
  for (auto file = files.begin(); file != files.end(); ++file) {
    const auto& [format, path] = *file;
    for (const auto& [earlier, other] : std::ranges::subrange(files.begin(), file)) {
      if (path == "-" ? other == "-" : is_same_file(path, other))
        refuse_clash(format, path, fmt::format("where {} writes", writer_of(earlier).flag));
    }
    if (path != "-") require_writable(path);
  }
  unfinished_path_ = spare_for(json_file().value_or(""));
}

void Output::reserve(const std::string& flag, const std::string& path) {
  if (silenced_) return;
  const auto refuse = [&](const char* owner) {
    return InputError(fmt::format("{} {} is also {}.", flag, quote(path), owner),
                      "Give it a file of its own.");
  };
  if (path == "-") {
    if (uses_stdout()) throw refuse("where the report goes");
    shows_tables = false;
    return;
  }
  if (std::ranges::any_of(inputs, [&](const std::string& input) { return is_same_file(input, path); }))
    throw refuse("an input");
  require_apart(path, fmt::format("where {} writes", flag));
  require_writable(path);
}

void Output::save(const std::string& path, std::string_view contents) const {
  if (silenced_) return;
  if (path == "-") {
    std::cout << contents;
    return;
  }
  write_file(path, contents);
  if (!quiet) std::cerr << "Wrote " << printable(path) << '\n';
}

std::vector<std::string> Output::saved_reports() const {
  const std::optional<std::string> json = json_file();
  std::vector<std::string> paths;
  if (json) paths = {*json + kUnfinished, *json};
  std::erase_if(paths, std::not_fn(has_contents));
  return paths;
}

void Output::take_over(const std::string& path, bool was_finished) {
  const std::scoped_lock lock(mutex_);
  if (!was_finished) unfinished_path_ = path;
}

void Output::save_unfinished(const Report& report) {
  const std::scoped_lock lock(mutex_);
  const double start = wall_seconds();
  if (published_ || unfinished_path_.empty() || start < next_save_) return;
  write_file(unfinished_path_, report.unfinished_text());
  // A report so large that it is slow to write may take a tenth of the run.
  constexpr double kSlowSeconds = 0.25;
  if (const double took = wall_seconds() - start; took > kSlowSeconds) next_save_ = start + 10 * took;
}

void Output::publish(const Report& report, bool finished) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(published_, true) || silenced_) return;
  const Json whole = report.to_json();
  // The tables come first, so that a report that cannot be saved is at least seen.
  if (shows_tables && !uses_stdout()) std::cout << terminal::render(whole) << std::flush;
  for (const auto& [format, given] : files) {
    if (given == "-") {
      std::cout << render(format, whole);
      continue;
    }
    const bool has_checkpoints = format == Format::json && !unfinished_path_.empty();
    const std::string path = finished ? given : has_checkpoints ? unfinished_path_ : spare_for(given);
    // A run that never got going must not take the place of the rows that an interrupted one has saved.
    if (!finished && report.size() == 0 && has_contents(path)) continue;
    save(path, render(format, whole));
    if (std::error_code ignored; finished && !is_special(path)) fs::remove(path + kUnfinished, ignored);
  }
  if (!std::cout.flush()) throw MachineError("cannot write to stdout.");
}

}  // namespace cplab::cli
