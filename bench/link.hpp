#pragma once

#include <string_view>

#include "bench/timeline.hpp"

namespace cplab::bench {

/// A model of one rank's connection to its peers. It has this bandwidth in each direction, and carries one
/// transfer at a time.
struct Link {
  double bytes_per_second;
  double latency_seconds;
};

/// Parses a bandwidth and a latency, such as "50GB/s,5us" or "400Gbps,2us". Throws an InputError for other
/// text.
Link parse_link(std::string_view text);

/// Replays a solo rank's step over `link`, with its computing scaled to take `compute_seconds` in all. Each
/// call ends at
///
///   max(the time it is started, the end of the previous call) + hops x latency + bytes / bandwidth.
///
/// The rank waits only if it needs a call's result before that, so communication that a strategy overlaps
/// with computing costs nothing.
Timeline over_link(const Timeline& measured, double compute_seconds, const Link& link);

}  // namespace cplab::bench
