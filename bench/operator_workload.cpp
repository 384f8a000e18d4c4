#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "bench/problem.hpp"
#include "bench/seated_kernel.hpp"
#include "bench/workload.hpp"
#include "kernels/layout/shard.hpp"
#include "runtime/parts.hpp"
#include "step/serialization.hpp"

namespace cplab::bench {
namespace {

/// What one rank's rehearsal gave.
struct Findings {
  std::vector<Fragment> fragments;
  int64_t workspace_bytes = 0;
  std::string method;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Findings, fragments, workspace_bytes, method)

std::string methods_of(const std::vector<Findings>& ranks) {
  std::set<std::string> methods;
  for (const Findings& rank : ranks) methods.insert(rank.method);
  return fmt::format("{}", fmt::join(methods, " and "));
}

/// Padding is filled with this rather than with zeros, so that any of it that leaks shows.
constexpr int kPaddingValue = 3;

class OperatorWorkload final : public Workload {
 public:
  OperatorWorkload(const Row& row, std::shared_ptr<Problem> problem)
      : row_(row), problem_(std::move(problem)), layout_(row.layout()), ranks_(row.cp) {}

  Rehearsal rehearse(const SpawnOptions& options) override {
    const Packing& packing = layout_.packing();
    const auto padded = [&](const Operand& operand, int fill) {
      const bool as_it_is = !operand.token_axis || packing.slots() == packing.tokens();
      return as_it_is ? operand.value : pad(operand.value, *operand.token_axis, packing, fill);
    };
    Whole whole{.token_ids = pad(at::arange(packing.tokens()), 0, packing, -1)};
    for (const Operand& operand : problem_->op().operands)
      whole.operands.push_back(padded(operand, kPaddingValue));
    if (row_.backward()) whole.output_grad = padded(problem_->output_grad(), 0);

    Parts<Findings> findings;
    Rehearsal rehearsal{.coverage = problem_->coverage()};
    rehearsal.ranks = spawn(row_.cp, options, [&](const Rank& rank) {
      Findings own = rehearse_rank(rank, whole);
      findings.of(rank) = std::move(own);
    });
    if (const RankOutcome& cause = root_cause(rehearsal.ranks); cause.status != RankStatus::ok) {
      rehearsal.problem = cause.message;
      return rehearsal;
    }
    std::tie(rehearsal.workspace_bytes, rehearsal.method, rehearsal.checks) =
        findings.conclude(options, "the check of a row", [&](const std::vector<Findings>& all) {
          return std::tuple(std::ranges::max_element(all, {}, &Findings::workspace_bytes)->workspace_bytes,
                            methods_of(all), judge(all, problem_->expected(options.device->torch())));
        });
    if (const TensorCheck& check = worst(rehearsal.checks); !check.passed())
      rehearsal.problem = check.describe();
    return rehearsal;
  }

  void step(const Rank& rank) override {
    const SeatedKernel& seated = ranks_[rank.world.rank()];
    seated.run(rank.world);
    seated.clear_gradients();
  }

 private:
  /// Padded, and not yet sharded.
  struct Whole {
    at::Tensor token_ids;
    Tensors operands;
    at::Tensor output_grad;
  };

  bool is_sharded(const Operand& operand) const {
    return operand.token_axis && !problem_->op().takes_whole_inputs;
  }

  Findings rehearse_rank(const Rank& rank, const Whole& whole) {
    const int index = rank.world.rank();
    const std::vector<Operand>& operands = problem_->op().operands;
    const auto [seated, leaves, prepared] = seat_kernel(problem_->op(), row_, layout_, rank, [&](size_t i) {
      return is_sharded(operands[i])
                 ? shard(whole.operands[i], operands[i].token_axis.value(), layout_, index)
                 : whole.operands[i];
    });
    SeatedKernel& state = ranks_[index] = seated;
    if (row_.backward()) {
      state.output_grad = shard(whole.output_grad, operands.front().token_axis.value(), layout_, index)
                              .to(rank.device->torch());
    }

    const at::Tensor output = state.run(rank.world);
    Findings findings{.workspace_bytes = rank.memory->peak_bytes() - rank.memory->live_bytes(),
                      .method = state.kernel.method};

    const Unmetered unmetered;
    for (size_t i = 0; i < prepared.size(); ++i) {
      if (const at::Tensor& grad = state.inputs[i].grad(); grad.defined())
        prepared[i].backward(grad, /*retain_graph=*/true);
    }
    const at::Tensor own_ids = whole.token_ids.take(index_tensor(layout_.indices(index)));
    findings.fragments.push_back(fragment("output", output, operands.front(), own_ids));
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!leaves[i].requires_grad()) continue;
      const at::Tensor grad = leaves[i].grad().defined() ? leaves[i].grad() : at::zeros_like(leaves[i]);
      findings.fragments.push_back(fragment("grad." + operands[i].name, grad, operands[i],
                                            is_sharded(operands[i]) ? own_ids : whole.token_ids));
    }
    state.clear_gradients();
    return findings;
  }

  /// A fragment with no token ids is one rank's term of a sum.
  Fragment fragment(std::string name, const at::Tensor& tensor, const Operand& like,
                    const at::Tensor& ids) const {
    // A sum is finite only if all its terms are, which covers the units that are not compared.
    TORCH_CHECK(tensor.sum().isfinite().item<bool>() || tensor.isfinite().all().item<bool>(), name,
                " holds a NaN or an infinity");
    const at::Tensor values = problem_->sample(tensor, like);
    if (!like.token_axis) return {std::move(name), values};
    const at::Tensor real = (ids >= 0).nonzero().squeeze(1);
    const bool is_shard = is_sharded(like) || name == "output";
    return {std::move(name), values.index_select(0, real), is_shard ? ids.take(real) : at::Tensor()};
  }

  /// `findings` are those of one copy of the ranks after another.
  std::vector<TensorCheck> judge(const std::vector<Findings>& findings,
                                 const std::map<std::string, Expectation>& expected) const {
    std::vector<TensorCheck> checks;
    for (size_t i = 0; i < findings.front().fragments.size(); ++i) {
      const Fragment& first = findings.front().fragments[i];
      const auto& [reference, tolerance] = expected.at(first.name);
      TensorCheck& check = checks.emplace_back(TensorCheck{first.name, reference.numel(), tolerance});
      for (auto copy = findings.begin(); copy != findings.end(); copy += row_.cp) {
        if (first.token_ids.defined()) {
          for (int rank = 0; rank < row_.cp; ++rank) check.add(copy[rank].fragments[i], rank, reference);
          continue;
        }
        const at::Tensor sum = at::zeros_like(reference);
        for (int rank = 0; rank < row_.cp; ++rank) sum.add_(copy[rank].fragments[i].values);
        check.add({first.name, sum}, 0, reference);
      }
    }
    return checks;
  }

  Row row_;
  std::shared_ptr<Problem> problem_;
  Layout layout_;
  std::vector<SeatedKernel> ranks_;
};

}  // namespace

WorkloadMaker operator_workloads(int64_t seed) {
  return [seed, problem = std::shared_ptr<Problem>()](const Row& row) mutable {
    if (!problem) problem = std::make_shared<Problem>(row, seed);
    return std::make_unique<OperatorWorkload>(row, problem);
  };
}

}  // namespace cplab::bench
