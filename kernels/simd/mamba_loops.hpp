#pragma once

#include "kernels/simd/mamba.hpp"

/// One instruction set's Mamba-2 loops. `Primitives` states their contracts.
namespace cplab::simd::CPLAB_ISA {

void convolve_tokens(const TokenTile& tile, float* out, Destination to);
void convolve_tokens_backward(const TokenTile& tile, const TokenTileGrads& grads, Destination to);
void scan_block(const ScanBlock& block);
void scan_block_backward(const ScanBlock& block, const ScanBlockGrads* grads);

}  // namespace cplab::simd::CPLAB_ISA
