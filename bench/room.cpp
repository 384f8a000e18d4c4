#include "bench/room.hpp"

#include <algorithm>

#include "bench/estimate.hpp"
#include "bench/sampling.hpp"
#include "bench/workload.hpp"
#include "runtime/processes/cluster.hpp"
#include "support/machine.hpp"

namespace cplab::bench {
namespace {

/// Sizes below are in float32 activations of the whole padded sequence.
double activation_bytes(const Row& row) {
  const double padding =
      2.0 * row.cp *
      static_cast<double>(row.shape.batch * std::max<int64_t>(std::ssize(row.shape.doc_lengths), 1));
  return 4 * (static_cast<double>(row.tokens()) + padding) * static_cast<double>(row.width());
}

constexpr double kProblemCopies = 4;

double step_copies(const Row& row) {
  const double copies =
      (row.kernel == Kernel::stock || row.op == Op::mamba2 ? 16 : 8) * (row.backward() ? 2.5 : 1);
  const bool gathers = row.op == Op::shard || row.strategy == Strategy::all_gather;
  return copies + (gathers ? (row.backward() ? 4 : 2) * row.cp : 0);
}

double reference_copies(const Row& row) {
  if (row.op == Op::shard || row.op == Op::merge) return 16;
  const int64_t units = row.is_hyena() || row.op == Op::mamba2 ? row.groups() : row.kv_heads();
  const double checked =
      static_cast<double>(units_to_check(units, row.reference_elements())) / static_cast<double>(units);
  if (row.op == Op::mamba2) return checked * 24 * static_cast<double>(row.shape.state_size);
  return checked * (row.op == Op::hyena_long && row.backward() ? 200 : 60);
}

}  // namespace

Room::Room(const SpawnOptions& options)
    : on_gpu_(!options.device->is_cpu()),
      in_cluster_(options.cluster != nullptr),
      is_solo_(options.solo_rank),
      budget_(static_cast<double>(options.memory_budget.value_or(INT64_MAX))) {
  int64_t host = free_memory_bytes();
  int64_t gpu = on_gpu_ ? options.device->free_bytes() : 0;
  if (in_cluster_) {
    host = options.cluster->minimum("the count of free memory", host);
    per_host_ = static_cast<double>(
        -options.cluster->minimum("the count of processes", -options.cluster->local_size()));
    gpu = options.cluster->minimum("the count of free memory", gpu);
  }
  free_ = {static_cast<double>(host), static_cast<double>(gpu)};
}

Room::Need Room::resident(const Row& row) const {
  // Under `shard`, every rank holds the whole input.
  const double copies = row.op == Op::shard ? row.cp + 1 : row.kernel == Kernel::stock ? 7 : 4;
  const double bytes = own_share(row, copies * activation_bytes(row));
  return on_gpu_ ? Need{0, bytes} : Need{per_host_ * bytes, 0};
}

Room::Need Room::working(const Row& row) const {
  const double unit = activation_bytes(row);
  if (is_solo_) {  // It has no reference, and draws only its own inputs.
    const double drawn = unit * (row.op == Op::shard ? 2 : kProblemCopies / row.cp);
    const double peak = 1.5 * std::min(estimated_peak_bytes(row), budget_);
    return on_gpu_ ? Need{drawn, peak} : Need{drawn + peak, 0};
  }
  const double step = own_share(row, std::min(step_copies(row), 1.5 * row.cp * budget_ / unit));
  const double reference =
      reference_copies(row);  // Only the first process computes it, and not during a step.
  if (!on_gpu_) return {unit * (per_host_ * kProblemCopies + std::max(per_host_ * step, reference)), 0};
  return {unit * (per_host_ * 2 * kProblemCopies + std::min(reference, 16.0)),
          unit * std::max(step, reference)};
}

double Room::host_bytes(const Row& row) const {
  if (row.op != Op::model) return resident(row).host + working(row).host;
  return scenario_of(row, 0).estimated_bytes() / (is_solo_ ? row.cp : 1);
}

void Room::require_for(const Row& row) const {
  require_free_memory(row.name(), host_bytes(row),
                      is_solo_ ? "Use a shorter --seq-len or a larger --cp, or set --memory-limit."
                               : "Use a shorter --seq-len, fewer --channels or --heads, or --transport solo.",
                      free_.host);
}

bool Room::fits_beside(std::span<const Row> others, const Row& row) const {
  Need need = working(row);
  const auto add = [&](const Row& one) {
    need = {need.host + resident(one).host, need.gpu + resident(one).gpu};
  };
  std::ranges::for_each(others, add);
  add(row);
  return need.host <= free_.host && need.gpu <= free_.gpu;
}

}  // namespace cplab::bench
