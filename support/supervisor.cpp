#include "support/supervisor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

namespace cplab {
namespace {

/// The processes whose parent is this one.
std::vector<pid_t> own_children() {
  const std::string parent_line = "PPid:\t" + std::to_string(getpid());
  std::vector<pid_t> children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const auto pid = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    if (pid <= 0) continue;
    std::ifstream status(entry.path() / "status");
    std::string line;
    while (std::getline(status, line) && !line.starts_with("PPid:")) {
    }
    if (line == parent_line) children.push_back(pid);
  }
  return children;
}

class Supervisor {
 public:
  /// Starts the command as the leader of a new process group. Returns 0, or the errno of the failure.
  int start(char** command) {
    // A subreaper inherits every orphan among its descendants, so that none can slip away to init.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    std::signal(SIGCHLD, SIG_DFL);
    // A signal that is sent to a whole job must not end the supervisor before it has cleaned up.
    sigset_t all;
    sigset_t original;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &original);

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &original);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    const int error = posix_spawnp(&command_, command[0], nullptr, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    return error;
  }

  /// Returns when the command has exited, or the lifeline has a byte to read or has closed.
  void wait() {
    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    std::array files{pollfd{.fd = kLifeline, .events = POLLIN},
                     pollfd{.fd = signalfd(-1, &child_ended, 0), .events = POLLIN}};
    while (!status_ && poll(files.data(), files.size(), -1) > 0 && files[0].revents == 0) {
      signalfd_siginfo news;
      if (read(files[1].fd, &news, sizeof news) < 0) return;
      while (reap(-1, WNOHANG)) {
      }
    }
  }

  /// Killing a child makes its own children ours, so this takes one round for each generation.
  void kill_descendants() {
    if (!status_) kill(-command_, SIGKILL);
    for (bool killed_any = true; killed_any;) {
      std::vector<pid_t> children = own_children();
      std::erase_if(children, [](pid_t child) { return kill(child, SIGKILL) != 0; });
      for (const pid_t child : children) reap(child, 0);
      killed_any = !children.empty();
    }
  }

  /// Ends this process with the command's exit status, or by the signal that ended the command.
  [[noreturn]] void exit_like_command() const {
    if (status_ && WIFEXITED(*status_)) _exit(WEXITSTATUS(*status_));
    const int number = status_ ? WTERMSIG(*status_) : SIGKILL;
    prctl(PR_SET_DUMPABLE, 0);  // A core dump of the supervisor would replace the command's own.
    std::signal(number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, nullptr);
    std::raise(number);
    _exit(128 + number);
  }

 private:
  /// Collects one child that has ended, and keeps its status if it is the command.
  bool reap(pid_t which, int options) {
    int status = 0;
    const pid_t ended = waitpid(which, &status, options);
    if (ended == command_) status_ = status;
    return ended > 0;
  }

  pid_t command_ = 0;
  std::optional<int> status_;
};

bool lifeline_has_closed() {
  pollfd lifeline{.fd = kLifeline, .events = POLLIN};
  char request = 0;
  return poll(&lifeline, 1, 0) > 0 && read(kLifeline, &request, 1) <= 0;
}

}  // namespace

void supervise_if_asked(int argc, char** argv) {
  if (argc < 3 || argv[0] != kSupervisorName) return;
  fcntl(kLifeline, F_SETFD, FD_CLOEXEC);
  Supervisor supervisor;
  const int error = supervisor.start(argv + 2);
  const bool is_heard = write(kLifeline, &error, sizeof error) > 0;
  if (error != 0) _exit(EXIT_FAILURE);
  // These are the command's alone now, so that cplab sees the end of the stream when the command closes them.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(stream);
  if (is_heard) supervisor.wait();
  supervisor.kill_descendants();
  if (std::error_code ignored; lifeline_has_closed()) std::filesystem::remove_all(argv[1], ignored);
  supervisor.exit_like_command();
}

}  // namespace cplab
