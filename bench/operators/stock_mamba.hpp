#pragma once

#include <string>

#include "bench/operators/kernel_operator.hpp"
#include "kernels/mamba/mamba2.hpp"

namespace cplab::bench {

struct StockMamba {
  Mamba2Kernels kernels;
  std::string method;
};

/// Returns Mamba-2's convolution and chunked scan in plain LibTorch calls, with the method of convolution and
/// the size of block that are fastest on this machine. `chunks` and `halo` are those that they will be given.
StockMamba stock_mamba(const KernelContext& context, const std::vector<Chunk>& chunks, const HaloPlan& halo);

}  // namespace cplab::bench
