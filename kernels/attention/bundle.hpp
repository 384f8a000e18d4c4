#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/attention/schedule.hpp"

/// This file decides which of LibTorch's attention kernels computes which blocks, and how many blocks go into
/// one call. It touches no tensors.
namespace cplab {

/// The CPU has only one kernel, which `automatic` selects. On a GPU, `automatic` selects flash attention
/// where that can be used, and otherwise the memory-efficient kernel.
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

/// Returns the reason why `kernel` cannot be used, or nothing if it can.
std::optional<std::string> kernel_skip_reason(AttentionKernel kernel, const KernelDemand& demand);

/// Returns the kernel that will run. On a GPU, this replaces `automatic` by a specific kernel.
AttentionKernel resolve_kernel(AttentionKernel kernel, const KernelDemand& demand);

/// The blocks of one kernel call. Their queries, and likewise their keys, are in order and do not overlap. A
/// bundle of several blocks goes to the kernel's variable-length entry point.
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

/// A band in the form that CUDA's flash kernel takes: how many keys a query sees before and after its place
/// on the diagonal that ends in the bottom right corner. An empty side has no limit.
struct FlashWindow {
  std::optional<int64_t> left;
  std::optional<int64_t> right;

  bool operator==(const FlashWindow&) const = default;
};

FlashWindow flash_window(const Block& block);

}  // namespace cplab
