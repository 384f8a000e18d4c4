#pragma once

#include <string>
#include <vector>

#include "reports/compare/gate.hpp"
#include "reports/report.hpp"

namespace cplab::bench {

struct Pairing {
  std::string old_program;
  std::string new_program;
  std::vector<std::string> arguments;  ///< For both, after `bench`.
  double timeout_seconds = 600;        ///< For any one answer.
  bool quiet = false;
};

/// Compares two builds on one sweep, and adds the comparisons to `report`.
///
/// Both are alive at once and take turns on the same core, so whatever slows the machine slows both sides of
/// a pair. A row whose first pairs suggest a change is judged on more, from fresh processes: the luck of one
/// process's memory layout lasts as long as the process does.
void compare_paired(const Pairing& pairing, const compare::Gate& gate, Report& report);

}  // namespace cplab::bench
