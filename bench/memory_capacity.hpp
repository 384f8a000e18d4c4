#pragma once

#include <span>

#include "bench/row.hpp"
#include "runtime/spawn_options.hpp"

namespace cplab::bench {

/// Compares the free memory of the host and of one GPU with rough estimates of what rows need. The estimates
/// err high.
class MemoryCapacity {
 public:
  /// Reads the free memory. In a cluster all processes call this together and take the smallest reading, so
  /// that they all make the same decisions.
  explicit MemoryCapacity(const SpawnOptions& options);

  /// Returns the host memory that is needed to check and time a row.
  double host_bytes(const Row& row) const;
  bool fits_on_host(const Row& row) const { return host_bytes(row) <= free_.host; }

  /// Throws an InputError if the row would not fit on the host. A row that does not fit on a GPU is not
  /// refused: it gets the status `over_budget` when it runs.
  void require_for(const Row& row) const;

  /// Returns whether `row` can be checked while `others` stay set up.
  bool fits_beside(std::span<const Row> others, const Row& row) const;

 private:
  struct Need {
    double host;
    double gpu;
  };

  /// Returns the memory that a row keeps for as long as it is set up.
  Need resident(const Row& row) const;

  /// Returns the further memory that a row needs while it is checked or timed.
  Need working(const Row& row) const;

  /// Returns how many of the row's ranks run in this process.
  double ranks_here(const Row& row) const { return in_cluster_ || is_solo_ ? 1 : row.cp; }

  bool on_gpu_;
  bool in_cluster_;
  bool is_solo_;
  double budget_;        // The --memory-limit, at which a rank is stopped.
  double per_host_ = 1;  // The largest number of processes on one host.
  Need free_{};
};

}  // namespace cplab::bench
