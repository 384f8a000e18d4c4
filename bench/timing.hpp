#pragma once

#include <functional>

#include "runtime/launch.hpp"

namespace cplab::bench {

/// `wall` is what a user would wait. With more ranks than cores that says nothing about scaling, so `compute`
/// takes each rank's own processor time instead, less what it spent in the transport.
enum class Timing { wall, compute };
inline Names names_of(Timing /*tag*/) {
  return {"wall", "compute"};
}

Timing timing_for(int ranks, const LaunchOptions& options);

/// The slowest rank's seconds for `iterations` calls of `step`, which all ranks start together. Every rank
/// gets the same answer, and so comes to the same decisions from it.
double time_steps(const Rank& rank, Timing timing, int64_t iterations, const std::function<void()>& step);

/// The same for a plain copy that reads and writes `bytes` in all, each time.
double time_copies(const Rank& rank, Timing timing, int64_t iterations, int64_t bytes);

/// What one rank's threads can do, so that a row can be read as a share of the limit.
struct MachineRates {
  double copy_bytes_per_second;  ///< Read and written, from buffers larger than most caches.
  double matmul_flops_per_second;
};

MachineRates measure_machine(const LaunchOptions& options);

double median(std::vector<double> values);

}  // namespace cplab::bench
