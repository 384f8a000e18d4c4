#pragma once

#include <stdexcept>
#include <string>

namespace cplab {

enum ExitStatus { kWell = 0, kFinding = 1, kBadInput = 2, kHarnessFailed = 3 };

/// The user's flags or files are wrong (exit status 2). `problem` names the thing and its value,
/// and `remedy` the way out.
class InputError : public std::runtime_error {
 public:
  InputError(const std::string& problem, const std::string& remedy)
      : std::runtime_error(problem + "\n" + remedy), problem_(problem), remedy_(remedy) {}

  const std::string& problem() const { return problem_; }
  const std::string& remedy() const { return remedy_; }

 private:
  std::string problem_;
  std::string remedy_;
};

/// The machine cannot do what was asked (exit status 3). Never a finding about the code under test.
class MachineError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The engine, which is the part of cplab that runs ranks, is not installed or does not fit the installed
/// PyTorch. The message is one line that ends with the remedy.
class MissingEngine : public MachineError {
 public:
  using MachineError::MachineError;
};

/// Calls `read`, and puts `source` (a file, a flag) in front of any InputError that it throws.
template <class Read>
auto reading(const std::string& source, Read&& read) {
  try {
    return read();
  } catch (const InputError& error) {
    throw InputError(source + ": " + error.problem(), error.remedy());
  }
}

}  // namespace cplab
