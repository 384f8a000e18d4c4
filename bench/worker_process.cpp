#include "bench/worker_process.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>
#include <thread>

#include "runtime/machine.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace cplab::bench {

WorkerProcess::WorkerProcess(std::string program, const std::vector<std::string>& arguments,
                             std::optional<double> timeout_seconds)
    : program_(std::move(program)), timeout_(timeout_seconds) {
  // A socket rather than pipes: writing to a child that has died must not raise SIGPIPE.
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw MachineError("cannot connect to a child: " + std::generic_category().message(errno));

  std::vector<std::string> words{program_, "bench", "--serve"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO})
    posix_spawn_file_actions_adddup2(&actions, ends[1], stream);
  const int error = posix_spawnp(&pid_, program_.c_str(), &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  socket_ = ends[0];
  if (error == 0) return;
  close(socket_);
  throw InputError(fmt::format("cannot start \"{}\": {}.", program_, std::generic_category().message(error)),
                   "Give the path of a cplab binary, such as ./cplab.");
}

WorkerProcess::~WorkerProcess() {
  if (pid_ > 0) kill(pid_, SIGKILL);
  finish();
  close(socket_);
}

int WorkerProcess::finish() {
  int status = 0;
  if (pid_ <= 0) return status;
  const double deadline = wall_seconds() + 10;
  while (waitpid(pid_, &status, WNOHANG) == 0) {
    if (wall_seconds() > deadline) kill(pid_, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  pid_ = -1;
  return status;
}

void WorkerProcess::throw_ended(int status) const {
  throw MachineError(fmt::format("\"{}\" {} while it was measuring.", program_,
                                 WIFSIGNALED(status) ? fmt::format("got signal {}", WTERMSIG(status))
                                                     : fmt::format("exited {}", WEXITSTATUS(status))));
}

std::optional<Json> WorkerProcess::next_message() {
  const double start = wall_seconds();
  while (true) {
    if (const size_t end = unread_.find('\n'); end != std::string::npos) {
      Json message = Json::parse(unread_.substr(0, end), nullptr, /*allow_exceptions=*/false);
      unread_.erase(0, end + 1);
      if (message.is_object()) return message;
      continue;  // A wrapper script, or a library, has printed something.
    }
    if (timeout_ && wall_seconds() - start > *timeout_)
      throw MachineError(fmt::format("\"{}\" gave no answer in {} s. Raise --timeout.", program_, *timeout_));
    pollfd waiting{.fd = socket_, .events = POLLIN};
    if (poll(&waiting, 1, /*timeout=*/500) <= 0) continue;
    std::array<char, 65536> piece;
    const ssize_t size = read(socket_, piece.data(), piece.size());
    if (size > 0) unread_.append(piece.data(), size);
    if (size == 0 || (size < 0 && errno != EINTR)) return std::nullopt;
  }
}

const Json& WorkerProcess::greeting() {
  if (!greeting_.is_null()) return greeting_;
  const std::optional<Json> message = next_message();
  if (message && message->contains("protocol")) return greeting_ = *message;
  const int status = message ? 0 : finish();
  if (WIFSIGNALED(status) || WEXITSTATUS(status) == kHarnessFailed) throw_ended(status);
  if (WEXITSTATUS(status) == kBadInput)
    throw InputError(fmt::format("\"{}\" refuses the arguments.", program_), "Its own error is above.");
  throw InputError(fmt::format("\"{}\" does not answer as cplab does.", program_),
                   "Give the path of a cplab binary, or of a script that passes its arguments to one.");
}

void WorkerProcess::send(const Json& order) {
  greeting();
  const std::string line = one_line(order) + '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t size = ::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (size >= 0) rest.remove_prefix(size);
    if (size < 0 && errno != EINTR) throw_ended(finish());
  }
}

Json WorkerProcess::receive() {
  std::optional<Json> message = next_message();
  if (!message) throw_ended(finish());
  return *std::move(message);
}

}  // namespace cplab::bench
