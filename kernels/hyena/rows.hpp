#pragma once

#include <ATen/core/Tensor.h>

#include <deque>
#include <functional>

#include "kernels/hyena/gated.hpp"
#include "kernels/simd/simd.hpp"
#include "support/arithmetic.hpp"

/// The tuned convolutions work on one channel at a time, as rows of float32.
namespace cplab {

/// The current channel of a [channels, slots] tensor. A 16-bit one is converted a row or a few short rows at
/// a time, in the cache.
class ChannelRow {
 public:
  /// An undefined tensor has no row. Its pointers are null, and it converts to false.
  explicit operator bool() const { return data_ != nullptr; }
  float* at(int64_t slot) const { return data_ == nullptr ? nullptr : data_ + slot; }

  simd::Destination destination() const { return destination_; }
  void clear(Range slots) const;

 private:
  friend class ChannelCursor;

  at::Tensor tensor_;
  at::Tensor converted_;
  bool is_output_ = false;
  simd::Destination destination_ = simd::Destination::cache;
  float* first_ = nullptr;  // The first channel's row, or the first converted row.
  int64_t stride_ = 0;
  float* data_ = nullptr;
};

struct GatedRows {
  const ChannelRow* x1;
  const ChannelRow* x2;
  const ChannelRow* v;

  void clear(Range slots) const;
};

/// Steps the rows of several tensors together through the channels that one thread is given.
class ChannelCursor {
 public:
  /// Calls `body` on each of the rank's threads.
  static void share(int64_t channels, const std::function<void(ChannelCursor&)>& body);

  /// These register a tensor, which must be undefined or have a last stride of 1. The row that they return
  /// lives as long as the cursor.
  const ChannelRow& reads(const at::Tensor& tensor) { return add(tensor, /*is_output=*/false); }
  const ChannelRow& writes(const at::Tensor& tensor) { return add(tensor, /*is_output=*/true); }
  GatedRows reads(const Gated& gated) { return {&reads(gated.x1), &reads(gated.x2), &reads(gated.v)}; }
  GatedRows writes(const Gated& gated) { return {&writes(gated.x1), &writes(gated.x2), &writes(gated.v)}; }

  /// Calls `visit` with the rows at each channel in turn. It must write the whole of each output row.
  void for_each(const std::function<void(int64_t channel)>& visit);

 private:
  explicit ChannelCursor(Range channels) : channels_(channels) {}
  const ChannelRow& add(const at::Tensor& tensor, bool is_output);

  /// Returns the channels of a 16-bit tensor that are converted together with `channel`.
  Range converted_with(const ChannelRow& row, int64_t channel) const;

  Range channels_;
  std::deque<ChannelRow> rows_;
};

/// Returns the tensor detached from autograd and with a last stride of 1, copying it only if necessary. An
/// undefined tensor stays undefined.
at::Tensor as_rows(const at::Tensor& tensor);
Gated as_rows(const Gated& gated);

/// Returns an uninitialised tensor with the shape and dtype of `like`.
at::Tensor empty_rows(const at::Tensor& like);
Gated empty_rows(const Gated& like);

}  // namespace cplab
