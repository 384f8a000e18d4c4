#pragma once

#include <CLI/CLI.hpp>

#include "bench/foreign_rows.hpp"
#include "verify/subjects/subject.hpp"

namespace cplab::cli {

/// The flags that name someone else's code, for verify and bench.
class SubjectFlags {
 public:
  std::vector<std::string> offers;
  subjects::SubjectOptions options;

  /// A Python file is added to `inputs`.
  void declare(CLI::App& app, std::vector<std::string>& inputs);

  bool is_given() const { return name_ || command_; }

  /// `options`, with the command. Throws an InputError.
  subjects::SubjectOptions complete() const;

  /// Those of these flags that were given, for a command that runs it again.
  std::vector<std::string> words() const;

 private:
  std::optional<std::string> name_;
  std::optional<std::string> command_;
  std::optional<std::string> python_;
};

/// Its operators among the `named` offers, for timing. `subject` must outlive them.
std::vector<bench::ForeignKernel> kernels_of(subjects::Subject& subject,
                                             const std::vector<std::string>& named, int64_t seed);

}  // namespace cplab::cli
