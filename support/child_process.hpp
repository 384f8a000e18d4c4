#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace cplab {

/// A process that is spoken to in lines, through its stdin and stdout. It is killed when this is destroyed.
class ChildProcess {
 public:
  struct Options {
    std::vector<std::string> environment;  ///< NAME=VALUE, in place of ours.

    /// It leads a process group, all of which is killed with it, and its stderr comes to `take_errors`.
    bool is_apart = false;
  };

  /// Throws a std::system_error if it cannot be started.
  ChildProcess(std::vector<std::string> words, const Options& options);
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  /// False if it has ended, or has read nothing for some seconds.
  bool send_line(const std::string& line) const;

  /// Waits up to `seconds` for any of them to write or to end, and takes in what they have written.
  static void listen(const std::vector<ChildProcess*>& children, double seconds);

  /// Of what `listen` took in.
  std::optional<std::string> take_line();
  const std::string& unread() const { return unread_; }
  std::string take_errors();

  /// Whether nothing more will come, because it has exited or closed its stdout.
  bool is_silent() const { return is_silent_; }

  /// Kills it unless it ends within `patience` seconds, and returns its status as `waitpid` gives it.
  int finish(double patience);

  /// Kills every living child that is apart. For a thread that is about to end this process.
  static void kill_all_apart();

 private:
  bool has_exited() const;
  void take_in();

  pid_t pid_ = -1;
  int status_ = 0;
  bool is_apart_;
  bool is_silent_ = false;
  int socket_ = -1;
  int errors_socket_ = -1;
  std::string unread_;
  std::string errors_;
};

/// "exited 3" or "got signal 11 (Segmentation fault)".
std::string describe_ending(int status);

}  // namespace cplab
