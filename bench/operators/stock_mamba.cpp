#include "bench/operators/stock_mamba.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "bench/operators/method_choice.hpp"
#include "bench/operators/stock_chunks.hpp"
#include "kernels/mamba/scan_products.hpp"

namespace cplab::bench {
namespace {

constexpr std::array<int64_t, 4> kStockBlocks{32, 64, 128, 256};

/// A trial of the scan takes no more chunks than make this many values of x.
constexpr int64_t kScanTrialValues = int64_t{1} << 22;

at::Tensor stock_weigh_pairs(const at::Tensor& scores, const at::Tensor& through, const at::Tensor& dt,
                             at::ScalarType dtype) {
  const auto grouped = [&](const at::Tensor& by_head) { return by_head.unflatten(1, {scores.size(1), -1}); };
  const at::Tensor sums = grouped(through.to(at::kFloat));
  const at::Tensor future = at::ones({dt.size(2), dt.size(2)}, dt.options().dtype(at::kBool)).triu_(1);
  // The mask goes on the scores, which a group shares, and the clamp keeps the masked decays finite.
  const at::Tensor decays = (sums.unsqueeze(4) - sums.unsqueeze(3)).clamp_(-50, 0).exp_();
  const at::Tensor shown = scores.masked_fill(future, 0).unsqueeze(2);
  const at::Tensor scored = decays.requires_grad() ? decays * shown : decays.mul_(shown);
  return scored.mul_(grouped(dt).unsqueeze(3)).flatten(1, 2).to(dtype);
}

at::Tensor stock_pass_states(const at::Tensor& added, const at::Tensor& decay,
                             const std::vector<Range>& ranges, bool backwards) {
  at::Tensor states = at::empty_like(added);
  const int64_t step = backwards ? -1 : 1;
  for (const Range& range : ranges) {
    int64_t block = backwards ? range.end() - 1 : range.begin;
    states[block].zero_();
    for (int64_t done = 1; done < range.count; ++done, block += step) {
      at::Tensor next = states[block + step];
      at::addcmul_out(next, added[block], decay[block], states[block]);
    }
  }
  return states;
}

constexpr ScanSteps kStockSteps{
    [](const at::Tensor& left, const at::Tensor& right) { return widened(at::bmm(left, right)); },
    stock_weigh_pairs, stock_pass_states};

/// The heads and groups that one rank scans.
struct ScanShape {
  int64_t heads;
  int64_t groups;
};

int64_t choose_block(const KernelContext& context, const std::vector<Chunk>& chunks, ScanShape own) {
  const Row& row = context.row;
  const int64_t most = std::max<int64_t>(kScanTrialValues / (own.heads * row.shape.head_dim), 1024);
  std::vector<int64_t> lengths;
  int64_t tokens = 0;
  for (size_t i = 0; i < chunks.size() && tokens < most; ++i)
    tokens += lengths.emplace_back(std::clamp<int64_t>(chunks[i].tokens, 1, most));
  const std::vector<Chunk> shortened = Layout::of_documents(LayoutKind::contiguous, 1, lengths).chunks(0);

  std::vector<MethodSetUp> trials;
  for (const int64_t block : kStockBlocks) {
    if (!trials.empty() && block >= 2 * std::ranges::max(lengths)) break;
    trials.emplace_back([&, block] {
      const auto tensor = [&](at::IntArrayRef shape, at::ScalarType dtype) {
        return trial_tensor(shape, dtype, context.device, row.backward());
      };
      return [&, block, x = tensor({tokens, own.heads, row.shape.head_dim}, scalar_type(row.dtype)),
              bc = tensor({tokens, own.groups, 2 * row.shape.state_size}, scalar_type(row.dtype)),
              raw = tensor({tokens, own.heads}, at::kFloat)] {
        const at::Tensor dt = 0.1 * raw.abs();
        finish_trial_step(scan_by_products({x, bc, dt, -dt, raw[0]}, shortened, nullptr, kStockSteps, block));
      };
    });
  }
  return kStockBlocks.at(choose_fastest(trials, context.device));
}

}  // namespace

StockMamba stock_mamba(const KernelContext& context, const std::vector<Chunk>& chunks, const HaloPlan& halo) {
  const Row& row = context.row;
  const int64_t heads = ceil_div(row.shape.heads, row.all_to_all_ranks());
  const int64_t per_group = row.shape.heads / row.op->units(row);
  const ScanShape own{heads, heads / std::gcd(heads, per_group)};
  const StockChunks pieces(chunks, halo, 0);
  const StockConvolution convolution({heads * row.shape.head_dim, pieces.input_lengths(), kMambaTaps,
                                      scalar_type(row.dtype), row.backward(), /*token_axis=*/0},
                                     context.device);
  const int64_t block = choose_block(context, chunks, own);

  const auto convolve = [=, backward = row.backward()](const Tensors& inputs, const Tensors& weights,
                                                       const std::vector<Chunk>& /*chunks*/,
                                                       const HaloPlan& /*halo*/, const Group& cp) {
    Tensors results;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Tensors filter = convolution.prepare(widened(weights[i].narrow(1, 0, kMambaTaps)).flip(1));
      const at::Tensor sums =
          pieces.join(pieces.convolve(inputs[i], pieces.split(inputs[i]), convolution, filter, cp));
      const at::Tensor bias = weights[i].select(1, kMambaTaps).contiguous();
      at::Tensor biased = backward ? sums + bias : sums.add_(bias);
      results.push_back(backward ? at::silu(biased) : at::silu_(biased));
    }
    return results;
  };
  const auto scan = [block](const ScanInputs& inputs, const std::vector<Chunk>& parts,
                            const CarryStates& carry) {
    return scan_by_products(inputs, parts, carry, kStockSteps, block);
  };
  return {{.convolve = convolve, .scan = scan}, fmt::format("{}, blocks of {}", convolution.method(), block)};
}

}  // namespace cplab::bench
