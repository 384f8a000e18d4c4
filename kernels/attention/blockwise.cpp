#include "kernels/attention/blockwise.hpp"

#include <ATen/ATen.h>

#include "kernels/layout/shard.hpp"

namespace cplab {
namespace {

/// The queries or the keys of a bundle, among a rank's tokens.
class Selection {
 public:
  /// Returns where `range` comes among those selected.
  Range add(Range range) {
    if (!runs_.empty() && runs_.back().whole + runs_.back().count == range.begin) {
      runs_.back().count += range.count;
    } else {
      runs_.push_back({count_, range.begin, 1, range.count});
    }
    return {std::exchange(count_, count_ + range.count), range.count};
  }

  int64_t count() const { return count_; }

  /// A view if they are neighbours, and else a copy, whose changes `put_back` keeps.
  at::Tensor of(const at::Tensor& all) const {
    if (runs_.size() == 1) return all.narrow(0, runs_.front().whole, count_);
    return take_runs(all.contiguous(), 0, runs_, count_);
  }

  void put_back(const at::Tensor& all, const at::Tensor& selected) const {
    if (runs_.size() > 1) put_runs(all, selected, 0, runs_);
  }

 private:
  std::vector<Run> runs_;
  int64_t count_ = 0;
};

/// A bundle with its rows brought together.
struct Gathered {
  Bundle bundle;
  Selection queries;
  Selection keys;

  Qkv of(const Qkv& all) const { return {queries.of(all.q), keys.of(all.k), keys.of(all.v)}; }
  Partial of(const Partial& all) const { return {queries.of(all.out), queries.of(all.lse)}; }
};

std::vector<Gathered> gather_bundles(const at::Tensor& q, const std::vector<Block>& blocks,
                                     const BlockKernels& kernels) {
  const KernelDemand demand{!q.is_cpu(), at::isReducedFloatingType(q.scalar_type()), q.size(2)};
  std::vector<Gathered> all;
  for (Bundle& bundle : bundles_of(blocks, resolve_kernel(kernels.library, demand))) {
    Gathered& gathered = all.emplace_back(Gathered{.bundle = std::move(bundle)});
    for (Block& block : gathered.bundle.blocks)
      block = {gathered.queries.add(block.queries), gathered.keys.add(block.keys), block.band};
  }
  return all;
}

}  // namespace

void attend_step(Partial& running, const Qkv& inputs, const RingStep& step, const BlockKernels& kernels) {
  for (const Gathered& rows : gather_bundles(inputs.q, step.blocks, kernels)) {
    const Partial partial = kernels.forward(rows.of(inputs), rows.bundle);
    if (!running.out.defined() && rows.queries.count() == inputs.q.size(0)) {
      running = {partial.out.to(at::kFloat).contiguous(), partial.lse.contiguous()};
      continue;
    }
    if (!running.out.defined()) running = Partial::empty(inputs.q);
    const Partial merged = rows.of(running);
    kernels.merge(merged, partial);
    rows.queries.put_back(running.out, merged.out);
    rows.queries.put_back(running.lse, merged.lse);
  }
}

Partial finish(Partial running, const at::Tensor& queries) {
  if (!running.out.defined()) running = Partial::empty(queries);
  return {running.out.to(queries.scalar_type()), running.lse};
}

void add_step_gradients(const Qkv& grads, const Qkv& inputs, const RingStep& step, const Partial& result,
                        const at::Tensor& grad_out, const BlockKernels& kernels) {
  for (const Gathered& rows : gather_bundles(inputs.q, step.blocks, kernels)) {
    const Qkv sums = rows.of(grads);
    sums.add(kernels.backward(rows.of(inputs), rows.bundle, rows.of(result), rows.queries.of(grad_out)));
    rows.queries.put_back(grads.q, sums.q);
    rows.keys.put_back(grads.k, sums.k);
    rows.keys.put_back(grads.v, sums.v);
  }
}

}  // namespace cplab
