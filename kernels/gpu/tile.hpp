#pragma once

#include "kernels/gpu/grid.hpp"

/// Helpers that the GPU convolutions share. A thread block takes one tile of one chunk of one channel. It
/// gates the inputs as it loads them into shared memory and the results as it stores them, so each crosses
/// the memory bus only once.
namespace cplab::gpu {

inline constexpr int kTileTokens = 2048;

/// One chunk. Its tiles start at token `origin`, which is 0 or less, and cover its padding too.
struct ChunkSpan {
  int64_t first_tile;
  int64_t offset;
  int64_t tokens;
  int64_t slots;
  int64_t origin;
  int64_t halo_end;  ///< The column just past this chunk's part of the halo.
  int64_t halo_count;
};

/// The channel, chunk and tile that a thread block works on.
struct TilePlace {
  int64_t channel;
  ChunkSpan chunk;
  int64_t first;  ///< The tile's first token, in the chunk.

  CPLAB_HOST_DEVICE static TilePlace of(int64_t block, const Table<ChunkSpan>& chunks) {
    const int64_t tile = block % chunks.tiles;
    const ChunkSpan chunk = chunks[chunks.find(tile)];
    return {block / chunks.tiles, chunk, chunk.origin + (tile - chunk.first_tile) * kTileTokens};
  }
};

/// A tensor of shape [channels, slots] with a last stride of 1. It may be null.
template <class T>
struct Rows {
  T* data;
  int64_t stride;

  CPLAB_HOST_DEVICE T* at(const TilePlace& place) const {
    return data == nullptr ? nullptr : data + place.channel * stride + place.chunk.offset;
  }
};

/// The inputs of y = x1 * conv(x2 * v), or their gradients, like `Gated` on the host.
template <class T>
struct GatedRows {
  Rows<T> x1;
  Rows<T> x2;
  Rows<T> v;
};

/// Floats in shared memory. A gap after every 32 keeps threads that are 8 or 16 tokens apart in different
/// banks.
template <int Size>
struct Tile {
  std::array<Pack<float>, Size / 4 + Size / 32 + 1> packs;

  CPLAB_HOST_DEVICE float& operator[](int index) { return pack(index).values[index % 4]; }

  /// `first` and `Count` are multiples of 4.
  template <int Count>
  CPLAB_HOST_DEVICE std::array<float, Count> read(int first) {
    std::array<float, Count> values;
    CPLAB_UNROLL
    for (int i = 0; i < Count; i += 4) {
      const Pack<float> four = pack(first + i);
      CPLAB_UNROLL
      for (int j = 0; j < 4; ++j) values[i + j] = four.values[j];
    }
    return values;
  }

  template <size_t Count>
  CPLAB_HOST_DEVICE void write(int first, const std::array<float, Count>& values) {
    CPLAB_UNROLL
    for (int i = 0; i < int{Count}; i += 4)
      pack(first + i) = {{values[i], values[i + 1], values[i + 2], values[i + 3]}};
  }

  CPLAB_HOST_DEVICE Pack<float>& pack(int index) { return packs[index / 4 + index / 32]; }
};

/// One thread's part in moving a tile in or out. Neighbouring threads take neighbouring packs. A null gate
/// is 1.
template <class T, int Threads>
struct TileMover {
  static constexpr int kWidth = Pack<T>::kSize;
  using Floats = std::array<float, kWidth>;

  const TilePlace* place;
  int thread;

  /// Fills `tile` with gate * values, from `before` tokens before the place to `after` past it. Outside the
  /// chunk's real tokens, or without values, that is 0.
  template <int Size>
  CPLAB_HOST_DEVICE void fill(Tile<Size>& tile, Rows<const T> gate, Rows<const T> values, int before = 0,
                              int after = 0) const {
    for (int i = thread * kWidth; i < before + kTileTokens + after; i += Threads * kWidth)
      tile.write(i, product(gate.at(*place), values.at(*place), place->first - before + i));
  }

  /// Writes gate * tile to the real tokens of `out`, if there is one, and 0 to its padding.
  template <int Size>
  CPLAB_HOST_DEVICE void drain(Rows<T> out, Rows<const T> gate, Tile<Size>& tile) const {
    if (out.data == nullptr) return;
    for (int i = thread * kWidth; i < kTileTokens; i += Threads * kWidth)
      put(out.at(*place), gate.at(*place), place->first + i, tile.template read<kWidth>(i));
  }

  CPLAB_HOST_DEVICE bool is_whole_pack(const T* row, const T* gate, int64_t token) const {
    return token >= 0 && token + kWidth <= place->chunk.tokens && is_aligned(row + token) &&
           (gate == nullptr || is_aligned(gate + token));
  }

  CPLAB_HOST_DEVICE Floats product(const T* gate, const T* row, int64_t token) const {
    Floats result{};
    if (row == nullptr) return result;
    if (is_whole_pack(row, gate, token)) {
      const auto values = load<Pack<T>>(row + token);
      const auto gates = gate == nullptr ? Pack<T>{} : load<Pack<T>>(gate + token);
      CPLAB_UNROLL
      for (int i = 0; i < kWidth; ++i)
        result[i] = static_cast<float>(values.values[i]) *
                    (gate == nullptr ? 1 : static_cast<float>(gates.values[i]));
      return result;
    }
    CPLAB_UNROLL
    for (int i = 0; i < kWidth; ++i) {
      if (const int64_t at = token + i; at >= 0 && at < place->chunk.tokens)
        result[i] = static_cast<float>(row[at]) * (gate == nullptr ? 1 : static_cast<float>(gate[at]));
    }
    return result;
  }

  CPLAB_HOST_DEVICE void put(T* row, const T* gate, int64_t token, const Floats& values) const {
    if (is_whole_pack(row, gate, token)) {
      Pack<T> pack = gate == nullptr ? Pack<T>{} : load<Pack<T>>(gate + token);
      CPLAB_UNROLL
      for (int i = 0; i < kWidth; ++i)
        pack.values[i] = T(values[i] * (gate == nullptr ? 1 : static_cast<float>(pack.values[i])));
      store(row + token, pack);
      return;
    }
    CPLAB_UNROLL
    for (int i = 0; i < kWidth; ++i) {
      const int64_t at = token + i;
      if (at < 0 || at >= place->chunk.slots) continue;
      row[at] =
          T(at >= place->chunk.tokens ? 0 : values[i] * (gate == nullptr ? 1 : static_cast<float>(gate[at])));
    }
  }
};

}  // namespace cplab::gpu
