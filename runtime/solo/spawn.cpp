#include "runtime/solo/spawn.hpp"

#include <ATen/ATen.h>

#include "runtime/rank_thread.hpp"

namespace cplab::solo {
namespace {

/// Repeats `source` through `target`. The rank's own values keep later arithmetic at its usual speed, which
/// stale bytes, with their NaNs and denormals, would not.
void repeat_into(const at::Tensor& target, const at::Tensor& source) {
  if (target.is_same(source)) return;
  const at::Tensor to = target.detach().flatten();
  if (!source.defined() || source.numel() == 0 || source.dtype() != target.dtype()) {
    to.zero_();
    return;
  }
  const at::Tensor from = source.detach().flatten();
  const int64_t whole = to.numel() / from.numel() * from.numel();
  to.narrow(0, 0, whole).view({whole / from.numel(), from.numel()}).copy_(from);
  to.narrow(0, whole, to.numel() - whole).copy_(from.narrow(0, 0, to.numel() - whole));
}

class Echo final : public Transport {
 public:
  std::function<void()> start(Call call) override {
    return [call = std::move(call)] {
      for (size_t i = 0; i < call.receives.size(); ++i) {
        // In an all-to-all, every peer sends this rank what this rank sends itself.
        const size_t like = call.operation == Operation::all_to_all ? call.caller : i;
        repeat_into(call.receives[i].data, like < call.sends.size() ? call.sends[like].data : at::Tensor());
      }
    };
  }
};

}  // namespace

RankOutcome spawn(const std::vector<int>& world_ranks, const SpawnOptions& options,
                  const std::function<void(const Rank&)>& body) {
  const auto log = std::make_shared<CallLog>();
  const Group world(std::make_shared<Echo>(), log, {"world", world_ranks},
                    world_ranks.at(options.solo_rank.value()));
  RankOutcome outcome;
  std::exception_ptr machine_error;
  RankThreads(*options.device).start([&] {
    machine_error = run_rank(make_rank(world, log, 0, options), /*local_rank=*/0, options, body, outcome);
  });
  if (machine_error) std::rethrow_exception(machine_error);
  return outcome;
}

}  // namespace cplab::solo
