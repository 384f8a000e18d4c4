#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/launch/launch.hpp"

namespace cplab::preflight {

enum class Severity { error, warning };
inline Names names_of(Severity /*tag*/) {
  return {"error", "warning"};
}

struct Finding {
  Severity severity = Severity::error;
  std::string message;
  std::string remedy;
  std::string case_id;  ///< Of a built-in case that shows it, if there is one.
  std::string rule;
  bool was_checked = true;  ///< Otherwise the message says what was unknown.

  struct Record {
    int64_t number;  ///< From 1.
    std::string name;
    int64_t length;
    int64_t padded;
  };
  std::optional<Record> record;
};

using Findings = std::vector<Finding>;

/// Adds to `findings`, and returns whether it bears on this launch at all.
struct Rule {
  std::string_view name;
  std::function<bool(const Launch&, Findings&)> apply;
};

/// Each is the table at the end of a file of this folder.
std::vector<Rule> size_rules();
std::vector<Rule> model_rules();
std::vector<Rule> known_combinations();

struct Verdict {
  Findings findings;
  std::vector<std::string> passed;  ///< The rules that bear on the launch, and hold.

  /// A rule that meets an unknown value gives a warning that says so.
  void apply(const Rule& rule, const Launch& launch);
};

/// By all the rules on settings. data.hpp has those on records.
Verdict judge_launch(const Launch& launch);

}  // namespace cplab::preflight
