#include "cli/interruption.hpp"

#include <semaphore.h>

#include <atomic>
#include <csignal>

namespace cplab::cli {
namespace {

sem_t wake;  // sem_post is one of the few calls that are safe in a signal handler.
std::atomic<int> caught = 0;

void catch_signal(int number) {
  caught = number;
  std::signal(number, SIG_DFL);
  sem_post(&wake);
}

/// Sets the handler for SIGINT and SIGTERM. A signal that was ignored at the start, as in a background job,
/// stays ignored.
void handle_with(void (*handler)(int)) {
  for (const int number : {SIGINT, SIGTERM}) {
    if (std::signal(number, handler) == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

}  // namespace

Interruption::Interruption(std::function<void(const std::string&)> listener) {
  sem_init(&wake, 0, 0);
  thread_ = std::jthread([listener = std::move(listener)] {
    while (sem_wait(&wake) != 0) {
    }
    if (caught == 0) return;
    listener(caught == SIGINT ? "got SIGINT." : "got SIGTERM.");
    std::raise(caught);
  });
  handle_with(catch_signal);
}

Interruption::~Interruption() {
  handle_with(SIG_DFL);
  sem_post(&wake);
}

}  // namespace cplab::cli
