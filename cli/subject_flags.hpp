#pragma once

#include <CLI/CLI.hpp>

#include "verify/subjects/subject.hpp"

namespace cplab::cli {

/// The flags that name someone else's code, for verify and bench.
class SubjectFlags {
 public:
  std::vector<std::string> offers;
  subjects::SubjectOptions options;

  /// Declares the flags. If the subject is a Python file, it is added to `inputs`.
  void declare(CLI::App& app, std::vector<std::string>& inputs);

  bool is_given() const { return name_ || command_; }

  /// Returns `options` with the subject's command filled in. It throws an InputError if there is no valid
  /// subject.
  subjects::SubjectOptions complete() const;

  /// Returns the flags that name the subject, for use in a rerun command.
  std::vector<std::string> words() const;

 private:
  std::optional<std::string> name_;
  std::optional<std::string> command_;
  std::optional<std::string> python_;
};

}  // namespace cplab::cli
