#include "bench/plan.hpp"

#include <fmt/format.h>

#include "bench/estimate.hpp"
#include "bench/measurement.hpp"
#include "bench/memory_capacity.hpp"
#include "runtime/placement.hpp"

namespace cplab::bench {
namespace {

std::optional<std::string> skip_reason(const Row& row, const BenchOptions& options) {
  const bool on_gpu = !options.spawn_options.device->is_cpu();
  if (auto reason = row.skip_reason(on_gpu)) return reason;
  return placement_skip_reason(row.cp, options.spawn_options_for(row));
}

}  // namespace

Measurement initial_measurement(const Row& row, const BenchOptions& options) {
  Measurement measurement{.row = row, .is_solo = options.spawn_options.solo_rank.has_value()};
  if (const auto reason = skip_reason(row, options)) {
    measurement.fail(Status::skipped, *reason);
    return measurement;
  }
  const auto budget = static_cast<double>(options.spawn_options.memory_budget.value_or(INT64_MAX));
  if (const double least = least_peak_bytes(row); least > budget) {
    measurement.fail(Status::over_budget,
                     fmt::format("its inputs and outputs alone take {}, over the budget of {}",
                                 format_bytes(least), format_bytes(budget)));
  }
  return measurement;
}

void require_memory(const std::vector<Row>& rows, const BenchOptions& options) {
  const MemoryCapacity capacity(options.spawn_options);
  for (const Row& row : rows) {
    if (initial_measurement(row, options).status == Status::ok) capacity.require_for(row);
  }
}

void plan_rows(const std::vector<Row>& rows, const BenchOptions& options, Report& report) {
  const MemoryCapacity capacity(options.spawn_options);
  for (const Row& row : rows) {
    const Measurement initial = initial_measurement(row, options);
    Json result = describe_row("plan", initial);
    if (initial.status != Status::skipped) {
      const double peak = estimated_peak_bytes(row);
      result["estimated_peak_bytes"] = std::llround(std::min(peak, 9e18));
      result["estimated_host_bytes"] = std::llround(std::min(capacity.host_bytes(row), 9e18));
      if (initial.status == Status::ok) {
        const bool over = peak > static_cast<double>(options.spawn_options.memory_budget.value_or(INT64_MAX));
        result["status"] = over ? "likely_over_budget" : "planned";
        if (!capacity.fits_on_host(row)) result["status"] = "too_large";
      }
    }
    report.add(result, options.is_finding(result));
  }
}

}  // namespace cplab::bench
