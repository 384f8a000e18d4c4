#include "bench/memory_capacity.hpp"

#include <algorithm>

#include "bench/estimate.hpp"
#include "bench/operator.hpp"
#include "bench/sampling.hpp"
#include "runtime/processes/cluster.hpp"
#include "support/machine.hpp"

namespace cplab::bench {
namespace {

/// A rank's peak may be this many times its estimate, counting the freed blocks that the allocator keeps.
constexpr double kPeakMargin = 1.5;

/// Returns the bytes of one rank's inputs and output.
double operand_bytes(const Row& row) {
  return least_peak_bytes(row) / (row.backward() ? 2 : 1);
}

}  // namespace

MemoryCapacity::MemoryCapacity(const SpawnOptions& options)
    : on_gpu_(!options.device->is_cpu()),
      in_cluster_(options.cluster != nullptr),
      is_solo_(options.solo_rank),
      budget_(static_cast<double>(options.memory_budget.value_or(INT64_MAX))) {
  int64_t host = free_memory_bytes(in_cluster_ ? options.cluster->local_size() : 1);
  int64_t gpu = on_gpu_ ? options.device->free_bytes() : 0;
  if (in_cluster_) {
    host = options.cluster->minimum("the count of free memory", host);
    per_host_ = static_cast<double>(
        -options.cluster->minimum("the count of processes", -options.cluster->local_size()));
    gpu = options.cluster->minimum("the count of free memory", gpu);
  }
  free_ = {static_cast<double>(host), static_cast<double>(gpu)};
}

MemoryCapacity::Need MemoryCapacity::resident(const Row& row) const {
  // A stock kernel also keeps its filters, which can be as long as the sequence.
  const double bytes = ranks_here(row) * operand_bytes(row) * (row.kernel == Kernel::stock ? 1.75 : 1);
  return on_gpu_ ? Need{0, bytes} : Need{per_host_ * bytes, 0};
}

MemoryCapacity::Need MemoryCapacity::working(const Row& row) const {
  const double operands = operand_bytes(row);
  const double peak = std::max(kPeakMargin * std::min(estimated_peak_bytes(row), budget_) - operands, 0.0);
  if (is_solo_) {  // A solo rank has no reference, and draws only its own inputs, in float32.
    const double drawn = operands * (row.value_bytes() < 4 ? 3 : 1);
    return on_gpu_ ? Need{drawn, peak + operands} : Need{drawn + peak, 0};
  }
  // Each process holds the problem, and a padded copy of it during the checked step. In that step a rank also
  // holds its operands as they were before `prepare`, with their gradients.
  const double problem = per_host_ * problem_bytes(row);
  const double step = ranks_here(row) * (peak + least_peak_bytes(row));
  // Only the first process computes the reference, and never during a step, so the larger of the two counts.
  const double reference = sample_of(row).reference_bytes;
  if (!on_gpu_) return {problem + std::max(problem + per_host_ * step, reference), 0};
  return {problem + std::max(2 * problem, reference / 2), std::max(step, reference)};
}

double MemoryCapacity::host_bytes(const Row& row) const {
  if (const auto bytes = row.op->host_bytes(row)) return *bytes / (is_solo_ ? row.cp : 1);
  return resident(row).host + working(row).host;
}

void MemoryCapacity::require_for(const Row& row) const {
  require_free_memory(row.name(), host_bytes(row),
                      is_solo_ ? "Use a shorter --seq-len or a larger --cp, or set --memory-limit."
                               : "Use a shorter --seq-len, fewer --channels or --heads, or --transport solo.",
                      free_.host);
}

bool MemoryCapacity::fits_beside(std::span<const Row> others, const Row& row) const {
  Need need = working(row);
  const auto add = [&](const Row& one) {
    need = {need.host + resident(one).host, need.gpu + resident(one).gpu};
  };
  std::ranges::for_each(others, add);
  add(row);
  return need.host <= free_.host && need.gpu <= free_.gpu;
}

}  // namespace cplab::bench
