#pragma once

#include <vector>

#include "bench/options.hpp"

namespace cplab::bench {

/// `compare --paired` drives builds of any age, so this only ever gains fields and requests.
inline constexpr int kWorkerProtocol = 1;

/// `bench --serve`: takes orders from another cplab, as lines of JSON on stdin and stdout, until they end.
///
///   at the start            {"protocol": 1, "environment": {...}, "rows": [NAME, ...]}
///   {"measure": [NAME...]}  {"result": ROW} as each is done, and then {"done": true}
///   {"open": NAME}          {"result": ROW}, checked and with one sample. It keeps to one rank's cores
///   {"sample": STEPS}       {"seconds": S} for one step of the open row, or {"result": ROW} if it has failed
void serve(const std::vector<Row>& rows, const BenchOptions& options, const Json& environment);

}  // namespace cplab::bench
