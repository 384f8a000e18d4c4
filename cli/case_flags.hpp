#pragma once

#include "cli/command.hpp"
#include "repro/case.hpp"

namespace cplab::cli {

/// The cases that the flags of `repro` select, with their changes applied.
struct CaseSelection {
  std::vector<Case> cases;
  bool shrinks = false;
  std::function<void(const Case&)> save;  ///< Writes the file of --save, if that was given.
};

using CaseRunner = std::function<void(const CaseSelection&, Report&)>;

/// Declares the flags of `repro`. Its action lists the cases under --list, which needs no engine, and
/// otherwise hands them to `run`.
Action cases_command(CLI::App& app, Common& common, const CaseRunner& run);

}  // namespace cplab::cli
