#pragma once

#include "reports/results.hpp"

namespace cplab {

/// Returns a report's `summary`, which has an entry for each workload and length with several rows or a
/// preset. report.schema.json describes an entry. Three rules keep it to what the rows can decide:
///
/// - A row that its framework would refuse is passed over, and never picked.
/// - The smallest CP size that fits is picked only if memory was limited.
/// - Times are compared only if they have one clock, which includes communication, and none was disturbed.
///   Even then, a lead that may be noise counts as a tie.
Json advise(const Json& report);

/// Returns true if an entry of the summary has something to tell a tuner. That more ranks are faster, which
/// is nearly always so, does not count.
bool decides_something(const Json& advice);

}  // namespace cplab
