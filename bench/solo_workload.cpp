#include "bench/seated_kernel.hpp"
#include "bench/workload.hpp"

namespace cplab::bench {
namespace {

/// Draws only the one rank's inputs, so the whole sequence need not fit. There is nothing to check them by.
class SoloWorkload final : public Workload {
 public:
  SoloWorkload(const Row& row, int64_t seed) : row_(row), layout_(row.layout()), seed_(seed) {}

  Rehearsal rehearse(const SpawnOptions& options) override {
    Random random(seed_);
    const Operator op =
        make_operator(row_, row_.op == Op::shard ? layout_.packing().slots() : layout_.local_slots(), random);
    const Operand& first = op.operands.front();
    const at::Tensor like_output = first.value.narrow(first.token_axis.value(), 0, layout_.local_slots());

    Rehearsal rehearsal;
    rehearsal.ranks = spawn(row_.cp, options, [&](const Rank& rank) {
      seated_ = seat_kernel(op, row_, layout_, rank, [&](size_t i) { return op.operands[i].value; }).seated;
      if (row_.backward())
        seated_.output_grad = like_output.to(rank.device->torch(), like_output.scalar_type(),
                                             /*non_blocking=*/false, /*copy=*/true);
      const at::Tensor output = seated_.run(rank.world);
      rehearsal.workspace_bytes = rank.memory->peak_bytes() - rank.memory->live_bytes();
      seated_.clear_gradients();
    });
    rehearsal.method = seated_.kernel.method;
    if (rehearsal.ranks.front().status != RankStatus::ok) rehearsal.problem = rehearsal.ranks.front().message;
    return rehearsal;
  }

  void step(const Rank& rank) override {
    seated_.run(rank.world);
    seated_.clear_gradients();
  }

 private:
  Row row_;
  Layout layout_;
  int64_t seed_;
  SeatedKernel seated_;
};

}  // namespace

WorkloadMaker solo_workloads(int64_t seed) {
  return [seed](const Row& row) { return std::make_unique<SoloWorkload>(row, seed); };
}

}  // namespace cplab::bench
