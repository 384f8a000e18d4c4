#include "bench/memory_capacity.hpp"

#include <algorithm>

#include "bench/estimate.hpp"
#include "bench/operator.hpp"
#include "bench/sampling.hpp"
#include "runtime/processes/cluster.hpp"
#include "support/machine.hpp"

namespace cplab::bench {
namespace {

/// Returns the bytes of one float32 activation of the whole padded sequence. This is the "copy" that the
/// estimates below count in.
double activation_bytes(const Row& row) {
  const double padding =
      2.0 * row.cp *
      static_cast<double>(row.shape.batch * std::max<int64_t>(std::ssize(row.shape.doc_lengths), 1));
  return 4 * (static_cast<double>(row.tokens()) + padding) * static_cast<double>(row.op->width(row));
}

/// The drawn inputs, which all the rows of a problem share.
constexpr double kProblemCopies = 4;

double step_copies(const Row& row) {
  const double copies = row.op->forward_copies(row) * (row.backward() ? 2.5 : 1);
  // In these cases every rank holds tensors of the whole sequence.
  const bool gathers = row.op->traits().takes_whole_inputs || row.strategy == Strategy::all_gather;
  return copies + (gathers ? (row.backward() ? 4 : 2) * row.cp : 0);
}

double reference_copies(const Row& row) {
  const int64_t units = row.op->units(row);
  const double checked = real(units_to_check(units, row.op->reference_elements(row))) / real(units);
  return checked * row.op->reference_copies(row);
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
  const double sharded_copies = row.kernel == Kernel::stock ? 7 : 4;
  const double copies = row.op->traits().takes_whole_inputs ? row.cp + 1 : sharded_copies;
  const double bytes = own_share(row, copies * activation_bytes(row));
  return on_gpu_ ? Need{0, bytes} : Need{per_host_ * bytes, 0};
}

MemoryCapacity::Need MemoryCapacity::working(const Row& row) const {
  const double unit = activation_bytes(row);
  if (is_solo_) {  // A solo rank has no reference, and draws only its own inputs.
    const double drawn = unit * (row.op->traits().takes_whole_inputs ? 2 : kProblemCopies / row.cp);
    const double peak = 1.5 * std::min(estimated_peak_bytes(row), budget_);
    return on_gpu_ ? Need{drawn, peak} : Need{drawn + peak, 0};
  }
  const double step = own_share(row, std::min(step_copies(row), 1.5 * row.cp * budget_ / unit));
  // Only the first process computes the reference, and never during a step, so the larger of the two counts.
  const double reference = reference_copies(row);
  if (!on_gpu_) return {unit * (per_host_ * kProblemCopies + std::max(per_host_ * step, reference)), 0};
  return {unit * (per_host_ * 2 * kProblemCopies + std::min(reference, 16.0)),
          unit * std::max(step, reference)};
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
