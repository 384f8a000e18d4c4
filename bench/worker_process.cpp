#include "bench/worker_process.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <system_error>

#include "support/error.hpp"
#include "support/machine.hpp"
#include "support/text.hpp"

namespace cplab::bench {
namespace {

constexpr double kEndingSeconds = 10;

ChildProcess start(const std::string& program, std::vector<std::string> words) {
  words.insert(words.begin(), {program, "bench", "--serve"});
  try {
    return {std::move(words), {}};
  } catch (const std::system_error& error) {
    throw InputError(fmt::format("cannot start \"{}\": {}.", program, error.code().message()),
                     "Give the path of a cplab binary, such as ./cplab.");
  }
}

}  // namespace

WorkerProcess::WorkerProcess(std::string program, const std::vector<std::string>& arguments,
                             std::optional<double> timeout_seconds)
    : program_(std::move(program)), timeout_(timeout_seconds), child_(start(program_, arguments)) {}

void WorkerProcess::throw_ended() {
  throw MachineError(fmt::format("\"{}\" {} while it was measuring.", program_,
                                 describe_ending(child_.finish(kEndingSeconds))));
}

std::optional<Json> WorkerProcess::next_message() {
  const double start = wall_seconds();
  while (true) {
    while (const std::optional<std::string> line = child_.take_line()) {
      // A wrapper script, or a library, may have printed something.
      if (Json message = Json::parse(*line, nullptr, /*allow_exceptions=*/false); message.is_object())
        return message;
    }
    if (child_.is_silent()) return std::nullopt;
    if (timeout_ && wall_seconds() - start > *timeout_)
      throw MachineError(fmt::format("\"{}\" gave no answer in {} s. Raise --timeout.", program_, *timeout_));
    ChildProcess::listen({&child_}, 1);
  }
}

const Json& WorkerProcess::greeting() {
  if (!greeting_.is_null()) return greeting_;
  const std::optional<Json> message = next_message();
  if (message && message->contains("protocol")) return greeting_ = *message;
  const int status = message ? 0 : child_.finish(kEndingSeconds);
  if (WIFSIGNALED(status) || WEXITSTATUS(status) == kHarnessFailed) throw_ended();
  if (WEXITSTATUS(status) == kBadInput)
    throw InputError(fmt::format("\"{}\" refuses the arguments.", program_), "Its own error is above.");
  throw InputError(fmt::format("\"{}\" does not answer as cplab does.", program_),
                   "Give the path of a cplab binary, or of a script that passes its arguments to one.");
}

void WorkerProcess::send(const Json& order) {
  greeting();
  if (!child_.send_line(one_line(order))) throw_ended();
}

Json WorkerProcess::receive() {
  std::optional<Json> message = next_message();
  if (!message) throw_ended();
  return *std::move(message);
}

}  // namespace cplab::bench
