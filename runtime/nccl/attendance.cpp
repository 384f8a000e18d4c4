#include "runtime/nccl/attendance.hpp"

#include <c10/util/ScopeExit.h>
#include <fmt/format.h>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include <atomic>
#include <csignal>

#include "runtime/processes/roll_call.hpp"
#include "support/error.hpp"

namespace cplab::nccl {
namespace {

std::atomic<bool> is_terminated = false;

}  // namespace

Attendance::Attendance(const processes::Launcher& launcher, const processes::StoreAddress& address,
                       std::chrono::milliseconds patience)
    : launcher_(launcher), address_(address), patience_(patience) {
  if (launcher.rank == 0 && !address.is_hosted) {
    server_ = c10::make_intrusive<c10d::TCPStore>(
        address.host, c10d::TCPStoreOptions{.port = static_cast<uint16_t>(address.port),
                                            .isServer = true,
                                            .waitWorkers = false,
                                            .timeout = patience});
  }
  store_ = connect();
  const std::string attempt = "cplab/" + address.attempt;
  prefix_ = fmt::format("{}/{}", attempt, store_->add(fmt::format("{}/runs/{}", attempt, launcher.rank), 1));
  check_in();
}

c10::intrusive_ptr<StoreClient> Attendance::connect() const {
  return c10::make_intrusive<StoreClient>(address_.host, address_.port, patience_);
}

std::string Attendance::describe(const processes::StoreAddress& address) {
  return fmt::format("the store at {}:{}, which {} hosts", address.host, address.port,
                     address.is_hosted ? "torchrun" : "rank 0");
}

std::string Attendance::key(std::string_view name) const {
  return fmt::format("{}/{}", prefix_, name);
}

std::string Attendance::key_of(int rank) const {
  return key(fmt::format("here/{}", rank));
}

/// The last process to arrive sets the key `point`.
void Attendance::arrive_at(const std::string& point) {
  if (store_->add(key(point + "/count"), 1) == launcher_.size) store_->set(key(point), {});
}

void Attendance::check_in() {
  // A launcher sends SIGTERM to the other processes when one has died, and there is no watchdog yet.
  const auto before = std::signal(SIGTERM, [](int /*number*/) { is_terminated = true; });
  const auto restore = c10::make_scope_exit([&] { std::signal(SIGTERM, before); });
  store_->set(key_of(launcher_.rank), {});
  arrive_at("started");
  const auto end = std::chrono::steady_clock::now() + patience_;
  bool is_complete = false;
  while (!is_complete && !is_terminated && std::chrono::steady_clock::now() < end)
    is_complete = store_->appear({key("started")}, std::chrono::milliseconds(100));
  if (is_complete && !is_terminated) return;

  store_->stop_waiting();
  std::vector<int> missing;
  for (int rank = 0; rank < launcher_.size; ++rank) {
    if (!store_->check({key_of(rank)})) missing.push_back(rank);
  }
  if (!missing.empty()) {
    throw MachineError(processes::name_ranks(missing) +
                       (is_terminated ? " had not come when the job got SIGTERM" : " never came"));
  }
  if (is_terminated) throw MachineError("the job got SIGTERM");
}

void Attendance::finish() {
  arrive_at("finished");
  store_->wait({key("finished")});
}

void Attendance::leave() {
  store_->deleteKey(key_of(launcher_.rank));
  if (store_->add(key("left"), 1) == launcher_.size) {
    for (const char* name : {"started", "started/count", "finished", "finished/count", "left"})
      store_->deleteKey(key(name));
    if (!address_.is_hosted) store_->set(key("empty"), {});
  }
  if (server_) store_->wait({key("empty")});
}

}  // namespace cplab::nccl
