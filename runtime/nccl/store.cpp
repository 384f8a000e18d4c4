#include <fmt/format.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include <cstring>
#include <thread>

#include "runtime/message.hpp"
#include "runtime/nccl/c10d_cluster.hpp"
#include "support/error.hpp"

namespace cplab::nccl {
namespace {

using processes::Launcher;
using processes::StoreAddress;

std::string describe(const StoreAddress& address) {
  return fmt::format("the store at {}:{}, which {} hosts", address.host, address.port,
                     address.is_hosted ? "torchrun" : "rank 0");
}

/// Each process has a queue in the store. A letter starts with its sender's rank.
class StoreMailbox final : public processes::Mailbox {
 public:
  StoreMailbox(const Launcher& launcher, const StoreAddress& address, StorePointer store, StorePointer server)
      : rank_(launcher.rank),
        size_(launcher.size),
        place_(describe(address)),
        store_(std::move(store)),
        server_(std::move(server)) {}

  void send(int to, std::string bytes) override {
    std::vector<uint8_t> value(sizeof rank_ + bytes.size());
    std::memcpy(value.data(), &rank_, sizeof rank_);
    std::memcpy(value.data() + sizeof rank_, bytes.data(), bytes.size());
    reaching_store([&] { store_->queuePush(inbox(to), value); });
  }

  std::optional<processes::Letter> receive() override {
    if (reaching_store([&] { return store_->queueLen(inbox(rank_)); }) == 0) return std::nullopt;
    const std::vector<uint8_t> value =
        reaching_store([&] { return store_->queuePop(inbox(rank_), /*block=*/false); });
    processes::Letter letter{.bytes = {value.begin() + sizeof rank_, value.end()}};
    std::memcpy(&letter.from, value.data(), sizeof rank_);
    return letter;
  }

  void close() override {
    // The process that hosts the store has to outlast the others' use of it.
    if (!server_) return store_->set(fmt::format("left/{}", rank_), std::vector<uint8_t>{});
    for (int peer = 1; peer < size_; ++peer) store_->wait({fmt::format("left/{}", peer)});
  }

 private:
  static std::string inbox(int rank) { return fmt::format("inbox/{}", rank); }

  template <class Use>
  std::invoke_result_t<Use> reaching_store(const Use& use) const {
    try {
      return use();
    } catch (const std::exception& error) {
      throw MachineError(fmt::format("no answer from {}: {}", place_, message_of(error)));
    }
  }

  int rank_;
  int size_;
  std::string place_;
  StorePointer store_;
  StorePointer server_;
};

StorePointer connect(const StoreAddress& address, bool hosts_it, double timeout_seconds) {
  const c10d::TCPStoreOptions options{.port = static_cast<uint16_t>(address.port),
                                      .isServer = hosts_it,
                                      .waitWorkers = false,
                                      .timeout = std::chrono::ceil<std::chrono::milliseconds>(
                                          std::chrono::duration<double>(timeout_seconds))};
  return c10::make_intrusive<c10d::TCPStore>(address.host, options);
}

/// Waits for every process, and returns the prefix of this job's keys.
std::string check_in(c10d::Store& store, const Launcher& launcher, const StoreAddress& address) {
  // torchrun's store outlives a job, and a script under it may run several.
  const std::string attempt = "cplab/" + address.attempt;
  std::string prefix =
      fmt::format("{}/{}", attempt, store.add(fmt::format("{}/runs/{}", attempt, launcher.rank), 1));
  const auto key_of = [&](int rank) { return fmt::format("{}/here/{}", prefix, rank); };
  store.set(key_of(launcher.rank), std::vector<uint8_t>{});
  std::vector<std::string> keys;
  for (int rank = 0; rank < launcher.size; ++rank) keys.push_back(key_of(rank));
  try {
    store.wait(keys);
  } catch (const c10::DistStoreError&) {
    std::vector<int> missing;
    for (int rank = 0; rank < launcher.size; ++rank) {
      if (!store.check({keys[rank]})) missing.push_back(rank);
    }
    if (!missing.empty()) throw MachineError(processes::name_ranks(missing) + " never came");
  }
  return prefix;
}

processes::Links find_the_others(const Launcher& launcher, const ProcessGroups& groups,
                                 double timeout_seconds) {
  const StoreAddress address = processes::find_store(launcher);
  const bool hosts_it = launcher.rank == 0 && !address.is_hosted;
  const double patience = processes::start_up_seconds(timeout_seconds);
  const std::string failure =
      fmt::format("rank {} cannot reach the other ranks through {}", launcher.rank, describe(address));
  constexpr const char* kRemedy = "Check MASTER_ADDR and MASTER_PORT, and that every process has started.";
  const processes::Deadline deadline(patience + 5, fmt::format("{}.\n{}", failure, kRemedy));
  try {
    const StorePointer store = connect(address, hosts_it, patience);
    const std::string prefix = check_in(*store, launcher, address);
    const auto within_job = [&](const StorePointer& whole) {
      return c10::make_intrusive<c10d::PrefixStore>(prefix, whole);
    };
    // The mail has its own connection, which a group that waits for a key cannot hold up.
    return {.rank = launcher.rank,
            .size = launcher.size,
            .mailbox = std::make_unique<StoreMailbox>(launcher, address,
                                                      within_job(connect(address, false, timeout_seconds)),
                                                      hosts_it ? store : nullptr),
            .wire = make_wire(launcher, groups, within_job(store)),
            .environment = groups.environment};
  } catch (const std::exception& error) {
    throw MachineError(fmt::format("{}: {}.\n{}", failure, message_of(error), kRemedy));
  }
}

}  // namespace

std::unique_ptr<Cluster> join_through_store(const Launcher& launcher, const ProcessGroups& groups,
                                            double timeout_seconds) {
  processes::Links links = find_the_others(launcher, groups, timeout_seconds);
  links.environment["launcher"] = launcher.name;
  return std::make_unique<Cluster>(std::move(links), timeout_seconds);
}

}  // namespace cplab::nccl
