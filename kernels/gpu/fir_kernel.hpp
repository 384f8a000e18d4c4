#pragma once

#include "kernels/gpu/tile.hpp"

/// The short and medium convolutions. A thread makes 8 neighbouring outputs, 8 lags at a time: 64
/// multiply-adds for every 8 new inputs that it reads from shared memory.
namespace cplab::gpu {

inline constexpr int kMostTaps = 128;

/// The arguments and the steps that the forward and backward kernels share.
template <class T>
struct Fir {
  static constexpr int kThreads = 256;
  static constexpr int kStep = 8;
  using Octet = std::array<float, kStep>;
  using Mover = TileMover<T, kThreads>;
  using WideTile = Tile<kTileTokens + kMostTaps>;
  using Weights = Tile<kMostTaps>;

  Table<ChunkSpan> chunks;
  GatedRows<const T> inputs;
  Rows<const float> taps;
  Rows<const float> halo;
  int64_t channels;
  int count;  ///< The number of taps.

  int64_t blocks() const { return channels * chunks.tiles; }

  /// The number of lags, rounded up to a multiple of kStep. The extra lags have zero weight.
  CPLAB_HOST_DEVICE int reach() const { return (count + kStep - 1) / kStep * kStep; }

  /// Fills `weights` by lag, and `z` with x2 * v from `reach` tokens before the tile.
  template <class Block>
  CPLAB_HOST_DEVICE void bring_in(Block& block, const TilePlace& place, Weights& weights, WideTile& z) const {
    block.each([&](int thread) {
      if (thread < reach())
        weights[thread] = thread < count ? taps.data[place.channel * taps.stride + count - 1 - thread] : 0;
      Mover{&place, thread}.fill(z, inputs.x2, inputs.v, reach());
    });
    if (place.first != 0 || place.chunk.halo_count == 0) return;
    block.each([&](int thread) {
      if (thread < least<int64_t>(place.chunk.halo_count, reach()))
        z[reach() - 1 - thread] = halo.data[place.channel * halo.stride + place.chunk.halo_end - 1 - thread];
    });
  }

  /// Returns the 8 weighted sums that start at index `first` of `in`. They run over earlier tokens if
  /// `Direction` is -1, and over later tokens if it is 1.
  template <int Direction>
  CPLAB_HOST_DEVICE Octet correlate(Weights& weights, WideTile& in, int first) const {
    Octet sums{};
    Octet near = in.template read<kStep>(first);
    for (int lag = 0; lag < reach(); lag += kStep) {
      const Octet far = in.template read<kStep>(first + Direction * (lag + kStep));
      const Octet weight = weights.template read<kStep>(lag);
      CPLAB_UNROLL
      for (int l = 0; l < kStep; ++l) {
        CPLAB_UNROLL
        for (int t = 0; t < kStep; ++t) sums[t] += weight[l] * pick(near, far, t + Direction * l);
      }
      near = far;
    }
    return sums;
  }

  /// Returns element `index` of `near`. An index beyond either end of `near` is taken from `far`, the
  /// neighbouring 8 values on that side.
  CPLAB_HOST_DEVICE static float pick(const Octet& near, const Octet& far, int index) {
    return index >= 0 && index < kStep ? near[index] : far[(index + kStep) % kStep];
  }
};

template <class T>
struct FirForwardKernel : Fir<T> {
  using Base = Fir<T>;
  struct Shared {
    typename Base::Weights weights;
    typename Base::WideTile z;
    Tile<kTileTokens> y;
  };

  Rows<T> out;

  template <class Block>
  CPLAB_HOST_DEVICE void run(Block& block, Shared& shared) const {
    const TilePlace place = TilePlace::of(block.index(), this->chunks);
    this->bring_in(block, place, shared.weights, shared.z);
    block.each([&](int thread) {
      const int first = thread * Base::kStep;
      shared.y.write(first, this->template correlate<-1>(shared.weights, shared.z, this->reach() + first));
    });
    block.each(
        [&](int thread) { typename Base::Mover{&place, thread}.drain(out, this->inputs.x1, shared.y); });
  }
};

/// The backward pass. With z = x2 * v, g = x1 * grad_out, and w[l] the weight of lag l:
///
///   dx1[t] = grad_out[t] * (sum over l of w[l] * z[t - l])
///   dz[t]  = sum over l of w[l] * g[t + l]
///   dw[l]  = sum over t of g[t] * z[t - l]
template <class T>
struct FirBackwardKernel : Fir<T> {
  using Base = Fir<T>;
  using Base::kStep;
  using Base::kThreads;
  using typename Base::Mover;
  using typename Base::Octet;
  struct Shared {
    typename Base::Weights weights;
    typename Base::WideTile z;
    typename Base::WideTile g;
    Tile<kTileTokens> y;
    Tile<kTileTokens> z_grad;
    Tile<kThreads * kStep> lag_sums;
  };

  Rows<const T> grad_out;
  GatedRows<T> grads;
  Rows<float> halo_grad;
  double* tap_grads;  ///< [channels, tiles, taps], to be summed over the tiles.

  template <class Block>
  CPLAB_HOST_DEVICE void run(Block& block, Shared& shared) const {
    const TilePlace place = TilePlace::of(block.index(), this->chunks);
    const int reach = this->reach();
    this->bring_in(block, place, shared.weights, shared.z);
    block.each(
        [&](int thread) { Mover{&place, thread}.fill(shared.g, this->inputs.x1, grad_out, 0, reach); });
    block.each([&](int thread) {
      const int first = thread * kStep;
      if (grads.x1.data != nullptr)
        shared.y.write(first, this->template correlate<-1>(shared.weights, shared.z, reach + first));
      shared.z_grad.write(first, this->template correlate<1>(shared.weights, shared.g, first));
      shared.lag_sums.write(first, sum_lags(shared, thread));
      if (place.first == 0 && thread < place.chunk.halo_count) {
        halo_grad.data[place.channel * halo_grad.stride + place.chunk.halo_end - 1 - thread] =
            gradient_before(shared, thread + 1);
      }
    });
    block.each([&](int thread) {
      const Mover mover{&place, thread};
      mover.drain(grads.x1, grad_out, shared.y);
      mover.drain(grads.x2, this->inputs.v, shared.z_grad);
      mover.drain(grads.v, this->inputs.x2, shared.z_grad);
      if (thread >= this->count) return;
      double sum = 0;
      for (int slice = 0; slice < slices(); ++slice) sum += shared.lag_sums[slice * reach + thread];
      tap_grads[(block.index() + 1) * this->count - 1 - thread] = sum;
    });
  }

  /// The threads form this many teams, each with a thread for every 8 lags and a share of the tokens.
  CPLAB_HOST_DEVICE int slices() const { return kThreads * kStep / this->reach(); }

  CPLAB_HOST_DEVICE Octet sum_lags(Shared& shared, int thread) const {
    const int reach = this->reach();
    const int slice = thread * kStep / reach;
    const int lag = thread * kStep % reach;
    Octet sums{};
    if (slice >= slices()) return sums;
    for (int first = slice * kStep; first < kTileTokens; first += slices() * kStep) {
      const Octet g = shared.g.template read<kStep>(first);
      const Octet near = shared.z.template read<kStep>(reach + first - lag);
      const Octet far = shared.z.template read<kStep>(reach + first - lag - kStep);
      CPLAB_UNROLL
      for (int l = 0; l < kStep; ++l) {
        float sum = 0;
        CPLAB_UNROLL
        for (int t = 0; t < kStep; ++t) sum += g[t] * Base::pick(near, far, t - l);
        sums[l] += sum;
      }
    }
    return sums;
  }

  /// Returns the gradient of the input that lies `distance` tokens before the chunk, in its halo.
  CPLAB_HOST_DEVICE float gradient_before(Shared& shared, int distance) const {
    float sum = 0;
    for (int lag = distance; lag < this->count; ++lag) sum += shared.weights[lag] * shared.g[lag - distance];
    return sum;
  }
};

}  // namespace cplab::gpu
