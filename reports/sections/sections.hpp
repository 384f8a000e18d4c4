#pragma once

#include <string>
#include <vector>

#include "reports/results.hpp"
#include "reports/table.hpp"

/// A report's tables and sentences, as plain text that the terminal, Markdown and HTML each lay out.
namespace cplab {

inline constexpr const char* kAdviceHeading = "Choosing a CP size";
inline constexpr const char* kPresetCaveat =
    "Presets count one layer's activations and no weights, so a real job needs more memory than this.";
inline constexpr const char* kCaseCaveat =
    "Cases run on cplab's own kernels, so they do not show whether your installed framework has the bug.";

struct Fact {
  std::string label;
  std::string text;
  bool is_command = false;  ///< Which is never wrapped, so that it can be pasted.
};

std::vector<Fact> without_empty(std::vector<Fact> facts);

/// Shown in this order: title, facts, table, notes.
struct Section {
  std::string title;  ///< Not shown if there are only notes.
  Table table;
  std::vector<std::string> notes;
  std::vector<Fact> facts;

  bool shows_title() const { return table.has_rows() || !facts.empty(); }
};

using Sections = std::vector<Section>;

/// Each is empty if the report has no such results.
Sections plan_sections(const Json& report);
Sections bench_sections(const Json& report);
Sections advice_sections(const Json& report);
Sections trend_sections(const Json& report);
Sections comparison_sections(const Json& report);
Sections exploration_sections(const Json& report);
Sections triage_sections(const Json& report);
Sections check_sections(const Json& report);
Sections verification_sections(const Json& report);
Sections difference_sections(const Json& report);

/// The parts of `difference_sections`, less its plots.
Results mismatches_of(const Json& report);
Section mismatch_section(const Json& difference);
Sections difference_summary(const Json& report);

/// What is known of one of verify's trials, but for its name and verdict.
std::vector<Fact> trial_facts(const Json& trial);

struct DrawCounts {
  int64_t tried = 0;  ///< Those that were not skipped.
  int64_t failed = 0;
  int64_t skipped = 0;
};

DrawCounts count_draws(const Json& exploration);

/// The parts of `bench_sections`: the rows of one workload, and what holds for them all.
Table bench_table(const Results& rows);
std::vector<std::string> bench_notes(const Json& report);

/// A row's time, with a mark after it unless that is by the wall clock.
std::string marked_seconds(const Json& row);

/// "worse, 1.25x, 10.0 ms to 12.5 ms", and any note.
std::string describe_change(const Json& comparison);

/// "mismatch: log_probs is off; pass forward, stage gather"
std::string describe_expectation(const Json& expect);

/// "cp=2 lengths=[5]"
std::string keys_on_one_line(const Json& object);

/// The scenario of a case that was shrunk, on one line; else "".
std::string shrunk_scenario(const Json& item);

/// What is known of a case, but for its title, source and command. None is empty.
std::vector<Fact> case_facts(const Json& item);

std::string describe_hardware(const Json& hardware);

/// Versions, hardware and the command.
std::vector<Fact> environment_facts(const Json& report);

}  // namespace cplab
