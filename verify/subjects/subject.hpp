#pragma once

#include <deque>
#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "support/child_process.hpp"
#include "verify/subjects/messages.hpp"
#include "verify/subjects/workspace.hpp"

namespace cplab::subjects {

struct SubjectOptions {
  std::vector<std::string> command;
  double timeout_seconds = 60;
  std::optional<double> start_seconds;  ///< By default twice the timeout, and at least 30.
  std::string device = "cpu";
  int threads_per_rank = 1;
  bool shows_output = false;  ///< Its stderr is passed on.
};

/// The command for a built-in adapter or a Python file. Throws an InputError if `name` is neither.
std::vector<std::string> python_command(const std::string& python, const std::string& name);

/// Ends a trial early.
struct Failed : std::exception {
  explicit Failed(TrialOutcome what) : outcome(std::move(what)) {}
  TrialOutcome outcome;
};

/// Copies of someone else's program, one for each rank, which are started as they are needed. Every wait has
/// a deadline, and whatever they do wrong is thrown as `Failed`.
class Subject {
 public:
  explicit Subject(SubjectOptions options) : options_(std::move(options)) {}

  const SubjectOptions& options() const { return options_; }
  const Workspace& workspace() const { return workspace_; }

  /// Throws an InputError if there is no such program, or it says that it cannot run here.
  const Greeting& greeting();

  /// Sends request i to copy i, and returns their answers if all are ok. They are first given a fresh state
  /// if their last `purpose` was another. Each request gets an id, the device, and a file to meet in.
  std::vector<Answer> ask(const std::string& purpose, std::vector<Json> requests, double timeout_seconds);

  /// Frameworks keep global state, so no request follows a failure without a fresh one.
  void restart_before_next_use() { purpose_.clear(); }

  /// How many fresh states it has been given.
  int64_t fresh_states() const { return meetings_; }

 private:
  struct Copy {
    std::unique_ptr<ChildProcess> process;
    std::string output;  ///< The end of what it has printed outside the protocol.
    bool is_used = false;
  };

  void start(size_t count);
  bool hear_greeting(Copy& copy);
  void refresh();
  void listen(double seconds);
  std::vector<Answer> collect(size_t count, double timeout_seconds);

  /// These end every copy.
  [[noreturn]] void lose(Verdict verdict, const std::string& message, std::optional<int> rank = std::nullopt);
  [[noreturn]] void lose_dead(size_t index, const std::string& when);

  SubjectOptions options_;
  Workspace workspace_;
  std::deque<Copy> copies_;
  std::optional<Greeting> greeting_;
  std::string purpose_;
  int64_t last_id_ = 0;
  int64_t meetings_ = 0;
};

}  // namespace cplab::subjects
