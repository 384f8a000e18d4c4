#include "cli/output.hpp"

#include <fmt/ranges.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <functional>
#include <iostream>
#include <utility>

#include "cli/flags.hpp"
#include "reports/formats.hpp"
#include "reports/output_file.hpp"
#include "reports/saved.hpp"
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

/// The rows are in the order of `Format`.
constexpr auto kWriters = std::to_array<Writer>({
    {"--json", "Write the report as JSON. For any output, - means stdout", report_text},
    {"--html", "Write the report as one self-contained web page", to_html},
    {"--markdown", "Write the report as Markdown, for a CI job's summary", to_markdown},
    {"--junit", "Write JUnit XML", to_junit},
    {"--csv", "Write CSV, with a line for each result", to_csv},
    {"--trace", "Write one step of each row as a Chrome trace, for Perfetto", to_trace},
});

const Writer& writer_of(Format format) {
  return kWriters.at(static_cast<size_t>(format));
}

bool has_contents(const fs::path& path) {
  std::error_code error;
  return fs::file_size(path, error) > 0 && !error;
}

/// An input of "-" is standard input, which the shell may have opened on a file.
bool replaces_input(const std::string& output, const std::string& input) {
  return output != "-" && is_same_file(output, input == "-" ? "/dev/stdin" : input);
}

bool is_same_output(const std::string& one, const std::string& other) {
  return one == "-" || other == "-" ? one == other : is_same_file(one, other);
}

[[noreturn]] void refuse_clash(const std::string& flag, const std::string& path, const std::string& owner) {
  throw InputError(fmt::format("{} {} is also {}.", flag, quote(path), owner), "Give it a file of its own.");
}

/// Returns true if stdout is a pipe whose reader has gone, as `head` does once it has enough lines.
bool stdout_has_no_reader() {
  pollfd out{.fd = STDOUT_FILENO};
  return poll(&out, 1, 0) > 0 && (out.revents & (POLLERR | POLLHUP)) != 0;
}

}  // namespace

bool is_output_flag(std::string_view flag) {
  return std::ranges::any_of(kWriters, [&](const Writer& writer) { return flag == writer.flag; });
}

std::string render(Format format, const Json& report) {
  return writer_of(format).render(report);
}

void survive_failed_writes() {
  // A handler is reset when a child program starts, whereas SIG_IGN would be inherited.
  for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, [](int /*number*/) {});
}

void Output::declare(CLI::App& app, const std::vector<Format>& formats) {
  app.option_defaults()->group("Output");
  const auto add = [&](Format format) {
    // Replacing the file behind /dev/stdout would lose a log that the shell is appending to.
    add_flag_value(
        app, writer_of(format).flag, "FILE", writer_of(format).help,
        [this, format](const std::string& path) { files[format] = path == "/dev/stdout" ? "-" : path; });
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

void Output::add_reservation(const std::string& flag, const std::string& path) {
  for (const std::string& input : inputs) {
    if (replaces_input(path, input)) refuse_clash(flag, path, "an input");
  }
  for (const Reservation& other : reserved_) {
    if (other.flag != flag && is_same_output(path, other.path))
      refuse_clash(flag, path, fmt::format("where {} writes", other.flag));
  }
  reserved_.push_back({flag, path});
  if (path == "-") shows_tables = false;
}

bool Output::is_in_use(const std::string& path) const {
  return std::ranges::any_of(inputs, [&](const std::string& input) { return replaces_input(path, input); }) ||
         std::ranges::any_of(reserved_,
                             [&](const Reservation& one) { return is_same_output(path, one.path); });
}

/// An unfinished run may write to `path` itself only if that holds nothing yet.
std::string Output::unfinished_path_for(const std::string& path) const {
  if (!has_contents(path)) return path;
  std::string spare = path + kUnfinished;
  while (is_in_use(spare)) spare += kUnfinished;
  return spare;
}

void Output::prepare() {
  if (silenced_) return;
  for (const auto& [format, path] : files) add_reservation(writer_of(format).flag, path);
  for (const auto& [format, path] : files) {
    if (path != "-") require_writable(path);
  }
  unfinished_path_ = unfinished_path_for(json_file().value_or(""));
}

void Output::add_report_inputs(const std::string& path) {
  for (const fs::path& file : report_files(path)) add_input(file);
}

void Output::add_input(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  for (const Reservation& output : reserved_) {
    if (replaces_input(output.path, path)) refuse_clash(output.flag, output.path, "an input");
  }
  inputs.push_back(path);
}

void Output::reserve(const std::string& flag, const std::string& path) {
  if (silenced_) return;
  const std::scoped_lock lock(mutex_);
  add_reservation(flag, path);
  if (path != "-") require_writable(path);
}

void Output::write(const std::string& path, std::string_view contents, const std::string& like) {
  if (path == "-") {
    std::cout << contents;
    return;
  }
  try {
    write_file(path, contents, like);
    if (!quiet) std::cerr << "Wrote " << printable(path) << '\n';
  } catch (const MachineError& error) {
    failures_.emplace_back(error.what());
  }
}

void Output::save(const std::string& path, std::string_view contents) {
  const std::scoped_lock lock(mutex_);
  if (!silenced_) write(path, contents, path);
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
  write_file(unfinished_path_, report.unfinished_text(), json_file().value_or(""));
  // Saving a large report is slow, so the saves are spaced out to take at most a tenth of the run.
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
    std::string path = given;
    if (!finished && given != "-") {
      const bool has_checkpoints = format == Format::json && !unfinished_path_.empty();
      path = has_checkpoints ? unfinished_path_ : unfinished_path_for(given);
      // A run that has no results must not replace the rows that an interrupted run has saved.
      if (report.size() == 0 && has_contents(path)) continue;
    }
    const size_t failures = failures_.size();
    write(path, render(format, whole), given);
    if (!finished || failures_.size() > failures || given == "-" || is_special(given)) continue;
    std::error_code ignored;
    for (const std::string& stale : {given + kUnfinished, format == Format::json ? unfinished_path_ : ""}) {
      if (!stale.empty() && !is_in_use(stale)) fs::remove(stale, ignored);
    }
  }
  if (!std::cout.flush() && !stdout_has_no_reader()) failures_.emplace_back("cannot write to stdout.");
  if (!failures_.empty()) throw MachineError(fmt::format("{}", fmt::join(failures_, "\n")));
}

}  // namespace cplab::cli
