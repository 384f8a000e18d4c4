#pragma once

#include <vector>

#include "bench/options.hpp"

namespace cplab::bench {

/// `compare --paired` talks to builds of any age, so the protocol may gain fields and requests but never lose
/// any.
inline constexpr int kWorkerProtocol = 1;

/// `bench --serve`: answers another cplab's requests, as lines of JSON on stdin and stdout, until stdin ends.
///
///   at the start            {"protocol": 1, "environment": {...}, "rows": [NAME, ...]}
///   {"measure": [NAME...]}  {"result": ROW} as each is done, and then {"done": true}
///   {"open": NAME}          {"result": ROW}, checked and with one sample, on the cores of one rank
///   {"cache": STATE}        no answer; it sets --cache. Only a build whose environment has "cache" knows it
///   {"sample": STEPS}       {"seconds": S} for one step of the open row, or {"result": ROW} if it has failed
void serve(const std::vector<Row>& rows, BenchOptions options, const Json& environment);

}  // namespace cplab::bench
