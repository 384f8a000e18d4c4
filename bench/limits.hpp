#pragma once

#include "runtime/spawn_options.hpp"
#include "support/json_text.hpp"

/// Measures the machine's peak rates, so that a row's speed can be read as a share of them. Each function
/// returns fields for a report's environment, and all the processes of a cluster must call it together.
namespace cplab::bench {

/// Measures one rank's copy bandwidth, on buffers larger than most caches, and its float32 matrix-product
/// rate.
Json measure_device(const SpawnOptions& options);

/// Measures the slowest process's bandwidth and latency while every process sends to the next one in a ring.
/// Returns no fields if there is only one process.
Json measure_links(const SpawnOptions& options);

}  // namespace cplab::bench
