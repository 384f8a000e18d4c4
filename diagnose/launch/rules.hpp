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
  std::string case_id;  ///< The id of a built-in case that shows this failure, if there is one.
  std::string rule;
  bool was_checked = true;  ///< If this is false, the message says which value was unknown.

  struct Record {
    int64_t number;  ///< Counted from 1.
    std::string name;
    int64_t length;
    int64_t padded;
  };
  std::optional<Record> record;
};

using Findings = std::vector<Finding>;

/// One check of a launch. `apply` adds what it finds to the findings, and returns whether the rule applies to
/// this launch at all.
struct Rule {
  std::string_view name;
  std::function<bool(const Launch&, Findings&)> apply;
};

/// The tables of rules, from size_rules.cpp, model_rules.cpp and combinations.cpp.
std::vector<Rule> size_rules();
std::vector<Rule> model_rules();
std::vector<Rule> known_combinations();

struct Verdict {
  Findings findings;
  std::vector<std::string> passed;  ///< The names of the rules that apply to the launch and hold.

  /// Applies one rule. If the rule needs an unknown value, this adds a warning that says so.
  void apply(const Rule& rule, const Launch& launch);
};

/// Applies all of the rules on settings. The rules on records are in data.hpp.
Verdict judge_launch(const Launch& launch);

}  // namespace cplab::preflight
