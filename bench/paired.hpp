#pragma once

#include <string>
#include <vector>

#include "reports/compare/gate.hpp"
#include "reports/report.hpp"

namespace cplab::bench {

/// The two builds that `compare --paired` compares, and the sweep that both run.
struct Pairing {
  std::string old_program;
  std::string new_program;
  std::vector<std::string> arguments;  ///< The words after `bench`, which both programs get.
  double timeout_seconds = 600;        ///< How long a program may take to answer one request.
  bool quiet = false;
};

/// Compares two builds on one sweep, and adds the comparisons to `report`.
///
/// Both programs run at once and take turns on the same core, so whatever slows the machine slows both
/// samples of a pair. If a row's first pairs suggest a change, it is judged on more pairs from fresh
/// processes, because a lucky or unlucky memory layout lasts as long as its process does.
void compare_paired(const Pairing& pairing, const compare::Gate& gate, Report& report);

}  // namespace cplab::bench
