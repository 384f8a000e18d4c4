#pragma once

#include <exception>
#include <thread>

#include "runtime/spawn.hpp"

namespace cplab {

/// The threads of one launch, which are waited for when this is destroyed. On the CPU they are fresh, and so
/// unpinned. A GPU's are kept for the next launch, because LibTorch keeps cuDNN's plans by thread and never
/// frees them.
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

/// A rank with a fresh meter, whose `world` writes to `log`.
Rank make_rank(const Group& world, std::shared_ptr<CallLog> log, size_t index, const SpawnOptions& options);

/// Makes the calling thread a rank's, and runs `body` on it. Of the ranks that share its cores, it is number
/// `seat`. Returns the exception if it was the machine's failure rather than the rank's.
std::exception_ptr run_rank(const Rank& rank, int local_rank, const SpawnOptions& options,
                            const std::function<void(const Rank&)>& body, RankOutcome& outcome);

}  // namespace cplab
