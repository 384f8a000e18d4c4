#include "cli/output.hpp"

#include <iostream>
#include <utility>

#include "reports/output_file.hpp"
#include "reports/terminal/terminal.hpp"
#include "runtime/machine.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace cplab::cli {

void Output::silence() {
  json.reset();
  quiet = true;
  silenced_ = true;
}

void Output::prepare() const {
  if (json && !json_to_stdout()) require_writable(*json);
}

void Output::save_unfinished(const Report& report) {
  // Each save writes the whole report, so one that has grown slow is saved less often.
  constexpr double kQuickSeconds = 0.25;
  constexpr double kRestPerSave = 10;
  const std::scoped_lock lock(mutex_);
  const double start = wall_seconds();
  if (published_ || !json || json_to_stdout() || is_special(*json) || start < next_save_) return;
  Json unfinished = report.to_json();
  unfinished["status"] = "error";
  unfinished["error"] = "the run has not finished";
  write_file(*json, report_text(unfinished));
  if (const double taken = wall_seconds() - start; taken > kQuickSeconds)
    next_save_ = start + kRestPerSave * taken;
}

void Output::publish(const Report& report) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(published_, true) || silenced_) return;
  const Json whole = report.to_json();
  if (json_to_stdout()) {
    std::cout << report_text(whole);
  } else {
    // The tables come first, so that a report that cannot be saved is at least seen.
    if (shows_tables) std::cout << terminal::render(whole["results"], whole["environment"]) << std::flush;
    if (json) write_file(*json, report_text(whole));
    if (json && !quiet) std::cerr << "Wrote " << printable(*json) << '\n';
  }
  if (!std::cout.flush()) throw MachineError("cannot write to stdout.");
}

}  // namespace cplab::cli
