#include "kernels/attention/bundle.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace cplab {
namespace {

constexpr int64_t kFlashHeadDim = 256;
constexpr int64_t kCudnnHeadDim = 128;

/// A variable-length call gives every block a grid as large as its longest block needs, and the
/// memory-efficient kernel sizes its LSE and its backward workspace that way too. So the lengths in a bundle
/// are kept within this factor of their mean.
constexpr int64_t kMostWaste = 4;
constexpr int64_t kShortRows = 64;       // Anything shorter takes a whole tile anyway.
constexpr int64_t kMostBlocks = 32'768;  // A grid takes at most 65,535.

/// Flash drops or invents a side of its window when there are more queries than keys. Halving the queries
/// soon leaves pieces that have no more, or no mask.
void add_for_flash(std::vector<Block>& pieces, const Block& block) {
  if (is_native(block, AttentionKernel::flash)) return pieces.push_back(block);
  const int64_t half = block.queries.count / 2;
  const Band& band = block.band;
  add_for_flash(pieces, tightened({{block.queries.begin, half}, block.keys, band}));
  add_for_flash(pieces, tightened({{block.queries.begin + half, block.queries.count - half},
                                   block.keys,
                                   {band.nearest - half, band.farthest - half}}));
}

/// cuDNN's variable-length entry is left alone: in LibTorch 2.10 its backward pass reads out of bounds.
bool can_share_a_call(const Block& block, AttentionKernel kernel) {
  return (kernel == AttentionKernel::flash || kernel == AttentionKernel::efficient) &&
         is_native(block, kernel) && !is_single_key(block);
}

struct OpenBundle {
  size_t index;
  int64_t longest = 0;
  int64_t rows = 0;

  OpenBundle with(const Block& block) const {
    const int64_t added = std::max(block.queries.count, kShortRows);
    return {index, std::max(longest, added), rows + added};
  }
};

bool fits_after(const Bundle& bundle, const OpenBundle& grown, const Block& block) {
  const int64_t blocks = std::ssize(bundle.blocks) + 1;
  const Block& last = bundle.blocks.back();
  const bool same_mask = bundle.kernel == AttentionKernel::flash ? flash_window(last) == flash_window(block)
                                                                 : last.band == block.band;
  return same_mask && last.queries.end() <= block.queries.begin && last.keys.end() <= block.keys.begin &&
         blocks <= kMostBlocks && grown.longest * blocks <= kMostWaste * grown.rows;
}

}  // namespace

std::optional<std::string> kernel_skip_reason(AttentionKernel kernel, const KernelDemand& demand) {
  const std::string name = fmt::format("the {} attention kernel", name_of(kernel));
  if (kernel == AttentionKernel::automatic || (kernel == AttentionKernel::flash && !demand.on_gpu))
    return std::nullopt;
  if (!demand.on_gpu) return name + " needs --device cuda";
  if (kernel == AttentionKernel::efficient) return std::nullopt;
  if (!demand.is_16_bit) return name + " takes only bfloat16 and float16 on a GPU";
  const int64_t widest = kernel == AttentionKernel::flash ? kFlashHeadDim : kCudnnHeadDim;
  if (demand.head_dim > widest) return fmt::format("{} takes heads of at most {}", name, widest);
  if (kernel == AttentionKernel::cudnn && demand.has_window) return name + " has no window";
  return std::nullopt;
}

AttentionKernel resolve_kernel(AttentionKernel kernel, const KernelDemand& demand) {
  if (const auto skip_reason = kernel_skip_reason(kernel, demand)) throw std::invalid_argument(*skip_reason);
  if (!demand.on_gpu) return AttentionKernel::automatic;
  if (kernel != AttentionKernel::automatic) return kernel;
  return kernel_skip_reason(AttentionKernel::flash, demand) ? AttentionKernel::efficient
                                                            : AttentionKernel::flash;
}

bool is_native(const Block& block, AttentionKernel kernel) {
  const int64_t queries = block.queries.count;
  const int64_t keys = block.keys.count;
  const bool causal = block.band == Mask{}.band();
  if (kernel == AttentionKernel::flash) return block.band == Band{} || queries <= keys;
  if (kernel == AttentionKernel::cudnn)
    return queries > 1 && keys > 1 && (block.band == Band{} || (causal && queries == keys));
  // The memory-efficient kernel has a window, but only together with its causal mask.
  return block.band == Band{} || (kernel == AttentionKernel::efficient ? block.band.nearest == 0 : causal);
}

bool is_single_key(const Block& block) {
  return block.keys.count == 1 || block.band.nearest == block.band.farthest;
}

FlashWindow flash_window(const Block& block) {
  const int64_t shift = block.keys.count - block.queries.count;
  FlashWindow window;
  if (block.band.farthest != Band::kUnbounded) window.left = block.band.farthest + shift;
  if (block.band.nearest != -Band::kUnbounded) window.right = -block.band.nearest - shift;
  return window;
}

std::vector<Bundle> bundles_of(const std::vector<Block>& blocks, AttentionKernel kernel) {
  constexpr size_t kMostOpen = 16;
  std::vector<Bundle> bundles;
  std::vector<OpenBundle> open;
  for (const Block& block : blocks) {
    // What cuDNN refuses, such as a chunk of one token, goes to flash.
    const AttentionKernel taker =
        kernel == AttentionKernel::cudnn && !is_native(block, kernel) ? AttentionKernel::flash : kernel;
    std::vector<Block> pieces;
    taker == AttentionKernel::flash ? add_for_flash(pieces, block) : pieces.push_back(block);

    for (const Block& piece : pieces) {
      if (!can_share_a_call(piece, taker)) {
        bundles.push_back({taker, {piece}});
        continue;
      }
      auto home = std::ranges::find_if(open, [&](const OpenBundle& one) {
        return fits_after(bundles[one.index], one.with(piece), piece);
      });
      if (home == open.end()) {
        if (open.size() == kMostOpen) open.erase(open.begin());
        home = open.insert(open.end(), {bundles.size()});
        bundles.push_back({taker});
      }
      bundles[home->index].blocks.push_back(piece);
      *home = home->with(piece);
    }
  }
  return bundles;
}

}  // namespace cplab
