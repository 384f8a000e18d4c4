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
  std::string model;  ///< The value of --model, which the subject finds in CPLAB_MODEL.
  std::vector<std::string>
      offers;  ///< The offers that were asked for by name, which it finds in CPLAB_OFFERS.
  int threads_per_rank = 1;
  bool flushes_cache = true;  ///< Whether the subject is asked to flush its caches before each timed step.
  bool shows_output = false;  ///< Whether the subject's stderr is passed on to ours.
};

/// Returns the command that runs a built-in adapter or a Python file. It throws an InputError if `name` is
/// neither.
std::vector<std::string> python_command(const std::string& python, const std::string& name);

/// Thrown to end a trial early with this outcome.
struct Failed : std::exception {
  explicit Failed(TrialOutcome what) : outcome(std::move(what)) {}
  TrialOutcome outcome;
};

/// The user's program under test. One copy of it runs for each rank, and copies are started as they are
/// needed. Every wait has a deadline, and anything that a copy does wrong is thrown as `Failed`.
class Subject {
 public:
  explicit Subject(SubjectOptions options) : options_(std::move(options)) {}

  const SubjectOptions& options() const { return options_; }
  const Workspace& workspace() const { return workspace_; }

  /// Starts the subject if necessary, and returns its greeting. It throws an InputError if there is no such
  /// program, or if the program says that it cannot run here.
  const Greeting& greeting();

  /// Sends request i to copy i, and returns the answers if all of them are ok. The copies are restarted first
  /// if the previous request had another `purpose`. Each request is given an id, the device, and the path of
  /// a FileStore through which the copies find each other.
  std::vector<Answer> ask(const std::string& purpose, std::vector<Json> requests, double timeout_seconds);

  /// Starts copies until there are `count`, and does not wait for them. They then import their frameworks
  /// while cplab waits for something else.
  void launch(size_t count);

  /// Returns another instance of the same program, which runs a training step at CP 1. It has processes of
  /// its own, because frameworks patch global state when they turn CP on.
  Subject& reference();

  /// Call this after a failure. Frameworks keep global state, which the failure may have corrupted.
  void restart_before_next_use() { purpose_.clear(); }

  /// Returns how many times the subject's state has been reset.
  int64_t fresh_states() const { return restarts_; }

 private:
  struct Copy {
    std::unique_ptr<ChildProcess> process;
    std::string output;  ///< The tail of what the copy has printed outside the protocol.
    bool has_greeted = false;
    bool is_used = false;
  };

  void start(size_t count);
  bool hear_greeting(Copy& copy);
  void refresh();
  void listen(double seconds);
  std::vector<Answer> collect(size_t count, double timeout_seconds);

  /// These kill every copy, and throw `Failed`.
  [[noreturn]] void lose(Verdict verdict, const std::string& message, std::optional<int> rank = std::nullopt);
  [[noreturn]] void lose_dead(size_t index, const std::string& when);

  SubjectOptions options_;
  Workspace workspace_;
  std::deque<Copy> copies_;
  std::unique_ptr<Subject> reference_;
  std::optional<Greeting> greeting_;
  std::string purpose_;
  int64_t last_id_ = 0;
  int64_t restarts_ = 0;
};

/// One run of a trial.
struct TrialCall {
  Subject& subject;
  const Offer& offer;
  const TrialSpec& spec;
  int64_t seed;
  double timeout_seconds;
};

}  // namespace cplab::subjects
