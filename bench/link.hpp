#pragma once

#include <string_view>

#include "bench/timeline.hpp"

namespace cplab::bench {

/// One rank's connection to its peers: this fast in each direction, one transfer at a time.
struct Link {
  double bytes_per_second;
  double latency_seconds;
};

/// "50GB/s,5us" or "400Gbps,2us". Throws an InputError.
Link parse_link(std::string_view text);

/// A solo rank's step as it would go over `link`, with its computing stretched to `compute_seconds` in all.
/// A call takes its bytes over the bandwidth, plus the latency for each hop, from when it is started and the
/// link is free. The rank waits only for what is left of that, so whatever a strategy overlaps stays hidden.
Timeline over_link(const Timeline& measured, double compute_seconds, const Link& link);

}  // namespace cplab::bench
