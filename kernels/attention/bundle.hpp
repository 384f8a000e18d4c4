#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/attention/schedule.hpp"

/// Which of LibTorch's attention kernels takes which blocks, and how many in one call. Arithmetic only.
namespace cplab {

/// The CPU has one kernel, and `automatic` is that. On a GPU it is flash where that can be used, and else the
/// memory-efficient kernel.
enum class AttentionKernel { automatic, flash, cudnn, efficient };
inline Names names_of(AttentionKernel /*tag*/) {
  return {"auto", "flash", "cudnn", "efficient"};
}

struct KernelDemand {
  bool on_gpu;
  bool is_16_bit;
  int64_t head_dim;
  bool has_window = false;
};

/// Why `kernel` cannot be used, if it cannot.
std::optional<std::string> kernel_skip_reason(AttentionKernel kernel, const KernelDemand& demand);

/// On a GPU, never `automatic`.
AttentionKernel resolve_kernel(AttentionKernel kernel, const KernelDemand& demand);

/// Blocks for one call, whose queries and keys both come in order and do not overlap. Several go to the
/// kernel's variable-length entry.
struct Bundle {
  AttentionKernel kernel = AttentionKernel::automatic;
  std::vector<Block> blocks;
};

/// Covers the pairs of `blocks` with as few calls as a resolved `kernel` allows.
std::vector<Bundle> bundles_of(const std::vector<Block>& blocks, AttentionKernel kernel);

/// Whether a kernel can apply the block's band by itself, with no mask in memory.
bool is_native(const Block& block, AttentionKernel kernel);

/// Whether each query of the block sees a single key.
bool is_single_key(const Block& block);

/// The band as CUDA's flash kernel takes it: how many keys a query sees before and after its place on the
/// diagonal that ends in the bottom right corner. No value is no limit.
struct FlashWindow {
  std::optional<int64_t> left;
  std::optional<int64_t> right;

  bool operator==(const FlashWindow&) const = default;
};

FlashWindow flash_window(const Block& block);

}  // namespace cplab
