#include "support/child_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <mutex>
#include <set>
#include <system_error>
#include <thread>
#include <utility>

#include "support/supervisor.hpp"

namespace cplab {
namespace {

constexpr int kLongestPollMilliseconds = 200;  // An exit wakes nothing while a grandchild holds the socket.
constexpr int kCleanUpMilliseconds = 2000;
constexpr timeval kSendPatience{.tv_sec = 5};

std::mutex lifelines_mutex;
std::set<int> open_lifelines;

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(std::vector<std::string> settings) {
  const auto name_of = [](std::string_view setting) { return setting.substr(0, setting.find('=')); };
  const std::vector<std::string> own = settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (std::ranges::find(own, name_of(*entry), name_of) == own.end()) settings.emplace_back(*entry);
  }
  return settings;
}

/// Appends what is waiting. Returns false at the end of the stream.
bool read_into(std::string& text, int file) {
  std::array<char, 65536> piece;
  pollfd waiting{.fd = file, .events = POLLIN};
  if (poll(&waiting, 1, 0) <= 0) return true;
  const ssize_t size = read(file, piece.data(), piece.size());
  if (size > 0) text.append(piece.data(), size);
  return size > 0 || (size < 0 && errno == EINTR);
}

/// Waits for a supervisor to say whether its command has started. Returns 0 or an errno.
int await_start(int lifeline) {
  int error = 0;
  return TEMP_FAILURE_RETRY(read(lifeline, &error, sizeof error)) == sizeof error ? error : ECHILD;
}

void close_files(std::initializer_list<int> files) {
  for (const int file : files) {
    if (file >= 0) close(file);
  }
}

}  // namespace

ChildProcess::ChildProcess(std::vector<std::string> words, const Options& options) {
  // Sockets rather than pipes, because writing to a child that has died must not raise SIGPIPE.
  std::array ends{-1, -1};
  std::array errors{-1, -1};
  std::array lifeline{-1, -1};
  const auto connect = [](std::array<int, 2>& pair) {
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair.data()) == 0;
  };
  if (!connect(ends) ||
      (options.is_supervised && (pipe2(errors.data(), O_CLOEXEC) != 0 || !connect(lifeline))))
    throw std::system_error(errno, std::generic_category());
  setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &kSendPatience, sizeof(kSendPatience));

  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO})
    posix_spawn_file_actions_adddup2(&actions, ends[1], stream);
  const std::string program = options.is_supervised ? "/proc/self/exe" : words.front();
  if (options.is_supervised) {
    words.insert(words.begin(), {std::string(kSupervisorName), options.scratch_folder});
    posix_spawn_file_actions_adddup2(&actions, errors[1], STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, lifeline[1], kLifeline);
    // In a process group of its own, the supervisor survives a SIGKILL that is sent to ours.
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  }
  std::vector<std::string> environment = environment_with(options.environment);
  const std::scoped_lock lock(lifelines_mutex);
  int error = posix_spawnp(&pid_, program.c_str(), &actions, &attributes, pointers_to(words).data(),
                           pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  close_files({ends[1], errors[1], lifeline[1]});
  if (error == 0 && options.is_supervised) {
    error = await_start(lifeline[0]);
    if (error != 0) waitpid(pid_, nullptr, 0);
  }
  if (error != 0) {
    close_files({ends[0], errors[0], lifeline[0]});
    throw std::system_error(error, std::generic_category());
  }
  socket_ = ends[0];
  errors_socket_ = errors[0];
  lifeline_ = lifeline[0];
  if (options.is_supervised) open_lifelines.insert(lifeline_);
}

ChildProcess::~ChildProcess() {
  finish(0);
  close_files({socket_, errors_socket_, lifeline_});
}

bool ChildProcess::send_line(const std::string& line) const {
  const std::string whole = line + '\n';
  for (std::string_view rest = whole; !rest.empty();) {
    const ssize_t size = send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (size >= 0) rest.remove_prefix(size);
    if (size < 0 && errno != EINTR) return false;
  }
  return true;
}

/// The child is left unreaped, so that no other process can get its pid before `finish` has signalled it.
bool ChildProcess::has_exited() const {
  siginfo_t info{};
  return pid_ < 0 || waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

void ChildProcess::take_in() {
  const bool had_exited = has_exited();
  if (errors_socket_ >= 0 && !read_into(errors_, errors_socket_)) close(std::exchange(errors_socket_, -1));
  const size_t before = unread_.size();
  if (!is_silent_) is_silent_ = !read_into(unread_, socket_) || (had_exited && unread_.size() == before);
}

void ChildProcess::listen(const std::vector<ChildProcess*>& children, double seconds) {
  std::vector<pollfd> files;
  for (const ChildProcess* child : children) {
    files.push_back({.fd = child->is_silent_ ? -1 : child->socket_, .events = POLLIN});
    files.push_back({.fd = child->errors_socket_, .events = POLLIN});
  }
  poll(files.data(), files.size(),
       static_cast<int>(std::clamp<double>(1000 * seconds, 0, kLongestPollMilliseconds)));
  for (ChildProcess* child : children) child->take_in();
}

std::optional<std::string> ChildProcess::take_line() {
  const size_t end = unread_.find('\n');
  if (end == std::string::npos) return std::nullopt;
  std::string line = unread_.substr(0, end);
  unread_.erase(0, end + 1);
  return line;
}

std::string ChildProcess::take_errors() {
  return std::exchange(errors_, {});
}

int ChildProcess::finish(double patience) {
  if (pid_ < 0) return status_;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(patience);
  while (!has_exited() && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  if (lifeline_ >= 0) {
    const std::scoped_lock lock(lifelines_mutex);
    open_lifelines.erase(lifeline_);
    send(lifeline_, "x", 1, MSG_NOSIGNAL);  // Any byte asks the supervisor to stop its command.
  } else {
    kill(pid_, SIGKILL);
  }
  while (waitpid(pid_, &status_, 0) < 0 && errno == EINTR) {
  }
  pid_ = -1;
  take_in();
  return status_;
}

void ChildProcess::kill_all_supervised() {
  lifelines_mutex.lock();  // It is never unlocked, so that no further child can be started.
  for (const int lifeline : open_lifelines) shutdown(lifeline, SHUT_WR);
  // A supervisor's end of its lifeline closes when it has killed everything and exited.
  for (const int lifeline : open_lifelines) {
    pollfd closing{.fd = lifeline, .events = POLLIN};
    poll(&closing, 1, kCleanUpMilliseconds);
  }
}

std::string describe_ending(int status) {
  if (!WIFSIGNALED(status)) return fmt::format("exited {}", WEXITSTATUS(status));
  return fmt::format("got signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

}  // namespace cplab
