#pragma once

#include "bench/timing.hpp"
#include "support/json_text.hpp"

/// Measures the machine's peak rates, so that a row's speed can be read as a share of them. All the ranks, or
/// all the processes of a cluster, must call each function together.
namespace cplab::bench {

/// Returns this rank's seconds for as many plain copies as there are steps, by timing a few. Each reads and
/// writes `bytes` in all. Of ranks that take turns, only the first copies, and the others return 0.
double time_copies(const Rank& rank, Stepping stepping, int64_t bytes);

/// Times one product of two square matrices, and returns the seconds for each floating-point operation. Of
/// ranks that take turns, only the first multiplies, and the others return 0.
double seconds_per_flop(const Rank& rank, Stepping stepping, at::ScalarType dtype, int64_t side);

/// Measures one rank's copy bandwidth, on buffers larger than most caches, and its float32 matrix-product
/// rate. It returns fields for a report's environment.
Json measure_device(const SpawnOptions& options);

/// Measures the slowest process's bandwidth and latency while every process sends to the next one in a ring.
/// Returns no fields if there is only one process.
Json measure_links(const SpawnOptions& options);

}  // namespace cplab::bench
