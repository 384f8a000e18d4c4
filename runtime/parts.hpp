#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "runtime/processes/cluster.hpp"
#include "runtime/serialization.hpp"
#include "runtime/spawn.hpp"

namespace cplab {

/// Collects one result from each rank of a `spawn`, whether the ranks are threads or separate processes.
template <class Part>
class Parts {
 public:
  Part& of(const Rank& rank) {
    const std::scoped_lock lock(mutex_);
    return parts_[rank.index];
  }

  /// Returns the parts of the ranks that ran in this process, by Rank::index.
  std::map<size_t, Part>& local() { return parts_; }

  /// Call this after `spawn` has returned. It calls `decide` with all of the parts, in the order of the
  /// outcomes, and returns its answer. In a cluster only the first process calls `decide`, and every process
  /// gets the answer.
  template <class Decide>
  auto conclude(const SpawnOptions& options, const std::string& purpose, const Decide& decide) {
    const auto decide_in_order = [&] {
      std::vector<Part> all;
      for (auto& entry : parts_) all.push_back(std::move(entry.second));
      parts_.clear();
      return decide(all);
    };
    if (options.cluster == nullptr) return decide_in_order();
    const std::string own = options.cluster->leads() ? "" : serialize(std::exchange(parts_, {}));
    const std::string answer =
        options.cluster->rendezvous(purpose, own, [&](std::vector<std::string>& encoded) {
          for (size_t i = 1; i < encoded.size(); ++i)
            parts_.merge(deserialize(std::exchange(encoded[i], {})).template get<std::map<size_t, Part>>());
          return serialize(decide_in_order());
        });
    return deserialize(answer).template get<decltype(decide_in_order())>();
  }

 private:
  std::mutex mutex_;
  std::map<size_t, Part> parts_;
};

}  // namespace cplab
