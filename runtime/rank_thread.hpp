#pragma once

#include <exception>
#include <thread>

#include "runtime/spawn.hpp"

namespace cplab {

/// The threads of one `spawn`, which the destructor waits for. On the CPU they are new threads, so they
/// inherit no pinning. On a GPU they are kept for the next spawn, because LibTorch caches cuDNN's plans for
/// each thread and never frees them.
class RankThreads {
 public:
  explicit RankThreads(const Device& device) : lasting_(!device.is_cpu()) {}
  ~RankThreads();
  RankThreads(const RankThreads&) = delete;
  RankThreads& operator=(const RankThreads&) = delete;

  void start(std::function<void()> work);

 private:
  bool lasting_;
  size_t borrowed_ = 0;
  std::vector<std::jthread> fresh_;
};

/// Makes a rank with a new memory meter. `log` must be the log that `world` writes to.
Rank make_rank(const Group& world, std::shared_ptr<CallLog> log, size_t index, const SpawnOptions& options);

/// Sets the calling thread up for `rank`, runs `body` on it, and fills in `outcome`. `local_rank` is its
/// number among the ranks that share its cores. If the machine failed, and not the rank's own code, it
/// returns that exception.
std::exception_ptr run_rank(const Rank& rank, int local_rank, const SpawnOptions& options,
                            const std::function<void(const Rank&)>& body, RankOutcome& outcome);

}  // namespace cplab
