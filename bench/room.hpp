#pragma once

#include <span>

#include "bench/row.hpp"
#include "runtime/spawn_options.hpp"

namespace cplab::bench {

/// The memory that there is for rows, on a host and on one GPU, against rough estimates that err
/// high.
class Room {
 public:
  /// In a cluster every process gets the least that any has, so that all come to the same decisions.
  explicit Room(const SpawnOptions& options);

  /// What the host needs to check and time a row.
  double host_bytes(const Row& row) const;
  bool fits_on_host(const Row& row) const { return host_bytes(row) <= free_.host; }

  /// Throws an InputError if a row would not fit on the host. One that does not fit on a GPU is only found
  /// `over_budget` when it runs.
  void require_for(const Row& row) const;

  /// Whether `row` can be checked while `others` stay set up.
  bool fits_beside(std::span<const Row> others, const Row& row) const;

 private:
  struct Need {
    double host;
    double gpu;
  };

  Need resident(const Row& row) const;
  Need working(const Row& row) const;

  /// Of what all a row's ranks take, the part that is in one process.
  double own_share(const Row& row, double amount) const {
    return in_cluster_ || is_solo_ ? amount / row.cp : amount;
  }

  bool on_gpu_;
  bool in_cluster_;
  bool is_solo_;
  double budget_;        // A rank that passes it is stopped.
  double per_host_ = 1;  // Processes, on the host that has most.
  Need free_{};
};

}  // namespace cplab::bench
