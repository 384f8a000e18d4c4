#pragma once

#include <CLI/CLI.hpp>

#include <string>
#include <vector>

#include "diagnose/launch/variables.hpp"

namespace cplab::cli {

/// The flags that say how a job is launched.
class LaunchFlags {
 public:
  /// Declares the flags, and adds the files that they name to `inputs`.
  void declare(CLI::App& app, std::vector<std::string>& inputs);

  bool is_empty() const { return scripts_.empty() && configs_.empty(); }

  /// Reads the launch. The scripts override the configurations, and `command` overrides both.
  preflight::Settings read(const std::vector<std::string>& command = {}) const;

 private:
  std::vector<std::string> scripts_;
  std::vector<std::string> configs_;
  preflight::Given given_;
};

}  // namespace cplab::cli
