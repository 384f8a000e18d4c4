#include "kernels/mamba/scan.hpp"

#include <limits>

#include "kernels/autograd.hpp"
#include "kernels/layout/shard.hpp"

namespace cplab {
namespace {

constexpr int64_t kBlock = 32;

/// The chunks' tokens, each chunk filled up with zeros to whole blocks: at least one, so that it has a
/// last. A zero token neither decays the state nor adds to it.
class Blocks {
 public:
  explicit Blocks(const std::vector<Chunk>& chunks) {
    for (const Chunk& chunk : chunks) {
      const int64_t first = std::ssize(chunk_of);
      runs_.push_back({.part = first * kBlock, .whole = chunk.offset, .stride = 1, .count = chunk.tokens});
      const int64_t count = std::max<int64_t>(ceil_div(chunk.tokens, kBlock), 1);
      first_of.insert(first_of.end(), count, first);
      chunk_of.insert(chunk_of.end(), count, std::ssize(lasts));
      lasts.push_back(first + count - 1);
      slots_ = chunk.offset + chunk.slots;
    }
  }

  /// [slots, ...] to [blocks, kBlock, ...], and back.
  at::Tensor from_slots(const at::Tensor& x) const {
    return relay(x, swapped(runs_), std::ssize(chunk_of) * kBlock)
        .unflatten(0, {std::ssize(chunk_of), kBlock});
  }
  at::Tensor to_slots(const at::Tensor& x) const { return relay(x.flatten(0, 1), runs_, slots_); }

  std::vector<int64_t> chunk_of;  ///< For each block.
  std::vector<int64_t> first_of;  ///< For each block, its chunk's first.
  std::vector<int64_t> lasts;     ///< For each chunk.

 private:
  static std::vector<Run> swapped(std::vector<Run> runs) {
    for (Run& run : runs) std::swap(run.part, run.whole);
    return runs;
  }

  static at::Tensor relay(const at::Tensor& x, const std::vector<Run>& runs, int64_t rows) {
    std::vector<int64_t> shape = x.sizes().vec();
    shape.front() = rows;
    const at::Tensor result = at::zeros(shape, x.options());
    put_runs(result, x, 0, runs);
    return attach_pullback(result, {x}, [runs, before = x.size(0)](const at::Tensor& grad) {
      return Tensors{relay(grad, swapped(runs), before)};
    });
  }

  std::vector<Run> runs_;
  int64_t slots_ = 0;
};

/// entering[i] = decay[i - 1] * entering[i - 1] + added[i - 1], or zero at a chunk's first block.
at::Tensor recur(const at::Tensor& added, const at::Tensor& decay, const std::vector<int64_t>& first_of) {
  const at::Tensor entering = at::zeros(added.sizes(), added.options());
  {
    const Untracked untracked;
    for (int64_t i = 1; i < added.size(0); ++i) {
      if (at::Tensor state = entering[i]; first_of[i] != i)
        at::addcmul_out(state, added[i - 1], decay[i - 1], entering[i - 1]);
    }
  }
  return attach_pullback(entering, {added, decay}, [=](const at::Tensor& grad) {
    const at::Tensor grad_added = at::zeros(grad.sizes(), grad.options());
    for (int64_t i = grad.size(0) - 1; i > 0; --i) {
      if (at::Tensor sum = grad_added[i - 1]; first_of[i] != i)
        at::addcmul_out(sum, grad[i], decay[i], grad_added[i]);
    }
    return Tensors{grad_added, (grad_added * entering).sum({-2, -1}, /*keepdim=*/true)};
  });
}

}  // namespace

at::Tensor chunked_scan(const ScanInputs& inputs, const std::vector<Chunk>& chunks,
                        const CarryStates& carry) {
  const Blocks blocks(chunks);
  const int64_t groups = inputs.b.size(1);
  // [blocks, groups, heads of the group or 1, kBlock, features]
  const auto arranged = [&](const at::Tensor& tokens) {
    return blocks.from_slots(tokens).transpose(1, 2).unflatten(1, {groups, tokens.size(1) / groups});
  };
  const at::Tensor x = arranged(inputs.x).contiguous();
  const at::Tensor b = arranged(inputs.b);
  const at::Tensor c = arranged(inputs.c);

  // Decays are differences of running sums, which float32 would cancel away.
  const at::Tensor through = arranged(inputs.log_decay.unsqueeze(2)).to(at::kDouble).cumsum(3);
  const at::Tensor across = through.narrow(3, kBlock - 1, 1);
  const auto decay = [](const at::Tensor& log) { return log.to(at::kFloat).exp(); };

  const at::Tensor added = at::matmul((x * decay(across - through)).mT(), b);
  at::Tensor entering = recur(added, decay(across), blocks.first_of);
  if (carry) {
    const at::Tensor running = across.cumsum(0) - across;
    const at::Tensor before = running - running.index_select(0, index_tensor(blocks.first_of, inputs.x));
    const auto at_ends = [&](const at::Tensor& all) {
      return all.index_select(0, index_tensor(blocks.lasts, inputs.x)).flatten(1, 2);
    };
    const at::Tensor carried =
        carry(at_ends(added) + decay(at_ends(across)) * at_ends(entering), at_ends(before + across));
    entering =
        entering +
        decay(before) *
            carried.to(at::kFloat).index_select(0, index_tensor(blocks.chunk_of, inputs.x)).view_as(entering);
  }

  const at::Tensor future = at::ones({kBlock, kBlock}, x.options().dtype(at::kBool)).triu(1);
  const at::Tensor within = (through - through.mT())
                                .to(at::kFloat)
                                .masked_fill(future, -std::numeric_limits<float>::infinity())
                                .exp();
  const at::Tensor y =
      at::matmul(at::matmul(c, b.mT()) * within, x) + at::matmul(c, entering.mT()) * decay(through);
  return blocks.to_slots(y.flatten(1, 2).transpose(1, 2));
}

}  // namespace cplab
