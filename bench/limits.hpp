#pragma once

#include "runtime/spawn_options.hpp"
#include "support/json_text.hpp"

/// What the machine can do, so that a row can be read as a share of it. Each returns fields for a report's
/// environment, and all the processes of a cluster call it together.
namespace cplab::bench {

/// One rank's copy bandwidth, from buffers larger than most caches, and its float32 matrix rate.
Json measure_device(const SpawnOptions& options);

/// The slowest process's bandwidth and latency, while each sends to the next round a ring of them all.
/// Nothing without a second process.
Json measure_links(const SpawnOptions& options);

}  // namespace cplab::bench
