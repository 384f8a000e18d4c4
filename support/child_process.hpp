#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace cplab {

/// A child process that exchanges lines of text with us through its stdin and stdout. The destructor kills
/// it.
class ChildProcess {
 public:
  struct Options {
    std::vector<std::string> environment;  ///< NAME=VALUE settings that override our own environment.

    /// Runs the child under a supervisor (support/supervisor.hpp), which kills it and all of its descendants
    /// however this process ends. The child's stderr then goes to `take_errors`.
    bool is_supervised = false;
    std::string scratch_folder;  ///< The supervisor removes this folder if we die first.
  };

  /// Throws a std::system_error if the command cannot be started.
  ChildProcess(std::vector<std::string> words, const Options& options);
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  /// Returns false if the child has ended, or has not read its stdin for five seconds.
  bool send_line(const std::string& line) const;

  /// Waits up to `seconds` for any of the children to write or to end, and buffers what they have written.
  static void listen(const std::vector<ChildProcess*>& children, double seconds);

  /// These three give the output that `listen` has buffered. None of them waits.
  std::optional<std::string> take_line();
  const std::string& unread() const { return unread_; }
  std::string take_errors();

  /// Whether no more output will come, because the child has exited or closed its stdout.
  bool is_silent() const { return is_silent_; }

  /// Kills the child unless it ends within `patience` seconds, and returns its status as `waitpid` gives it.
  int finish(double patience);

  /// Kills every supervised child and prevents new ones. Only a thread that is about to end this process may
  /// call it.
  static void kill_all_supervised();

 private:
  bool has_exited() const;
  void take_in();

  pid_t pid_ = -1;
  int status_ = 0;
  bool is_silent_ = false;
  int socket_ = -1;
  int errors_socket_ = -1;
  int lifeline_ = -1;
  std::string unread_;
  std::string errors_;
};

/// Describes a status from `waitpid`, as "exited 3" or "got signal 11 (Segmentation fault)".
std::string describe_ending(int status);

}  // namespace cplab
