#include <sys/mman.h>

#include "kernels/gpu/arguments.hpp"
#include "tests/gpu/emulated_gpu.hpp"
#include "tests/helpers.hpp"

namespace cplab::gpu {
namespace {

constexpr int64_t kRow = int64_t{1} << 24;
constexpr int64_t kRows = 300;  // The last starts past element 2^32.

/// Floats [kRows, kRow], of which only the pages that are touched exist.
class HugeRows {
 public:
  HugeRows()
      : data_(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
                   0)) {}
  ~HugeRows() { munmap(data_, kBytes); }
  HugeRows(const HugeRows&) = delete;
  HugeRows& operator=(const HugeRows&) = delete;

  float* data() const { return static_cast<float*>(data_); }
  float& last() const { return data()[kRows * kRow - 1]; }

 private:
  static constexpr size_t kBytes = kRows * kRow * sizeof(float);
  void* data_;
};

template <class Kernel>
void walk_last_block(const Kernel& kernel) {
  walk_grid(kernel, kernel.blocks() - 1);
}

TEST(Grid, OffsetsTake64Bits) {
  const HugeRows in;
  const HugeRows out;
  in.last() = 3;
  Queue queue(at::kCPU);

  const auto runs =
      queue.table(std::vector<CopySpan>{{.count = kRow}}, [](const auto& /*span*/) { return kRow / 1024; });
  walk_last_block(CopyKernel<uint32_t>{runs, reinterpret_cast<uint32_t*>(in.data()),
                                       reinterpret_cast<uint32_t*>(out.data()), kRows, kRow, kRow, 1, true});
  EXPECT_EQ(out.last(), 3);

  const auto chunks = queue.table(std::vector<ChunkSpan>{{.tokens = kRow, .slots = kRow}});
  const float tap = 2;
  walk_last_block(FirForwardKernel<float>{{chunks, {.v = {in.data(), kRow}}, {&tap, 0}, {}, kRows, 1},
                                          {out.data(), kRow}});
  EXPECT_EQ(out.last(), 6);

  const HugeRows zeros;
  const std::vector<double> fives(kRows, 5);
  walk_last_block(ModalForwardKernel<float>{{chunks, {fives.data(), fives.data(), fives.data(), 1}, kRows},
                                            {.v = {in.data(), kRow}},
                                            reinterpret_cast<double*>(zeros.data()),
                                            {out.data(), kRow}});
  EXPECT_EQ(out.last(), 30);

  const auto tokens =
      queue.table(std::vector<MergeSpan>{{.count = kRows}}, [](const auto& span) { return span.count; });
  walk_last_block(MergeKernel<float>{tokens,
                                     {out.data(), kRow, 256},
                                     {zeros.data(), kRow, 1},
                                     {in.data(), kRow, 256},
                                     {zeros.data() + kRow / 2, kRow, 1},
                                     kRow / 256,
                                     256});
  EXPECT_EQ(out.last(), 16.5);
}

TEST(Grid, ThreadsThatReadATileMeetInNoBank) {
  // Shared memory serves 16-byte reads eight threads at a time, from eight groups of banks.
  Tile<kTileTokens + kMostTaps> tile;
  for (const int spacing : {4, 8, 16}) {
    std::set<int64_t> groups;
    for (int thread = 0; thread < 8; ++thread)
      groups.insert((&tile.pack(thread * spacing) - tile.packs.data()) % 8);
    EXPECT_EQ(groups.size(), 8) << spacing;
  }
}

TEST(Grid, TheEmulatedGpuRefusesToMixDevices) {
  const at::Tensor there = at::ones({3}, emulated_gpu().torch());
  EXPECT_THROW(there + at::ones({3}), c10::Error);
  EXPECT_THROW(there.index_select(0, index_tensor({0})), c10::Error);
  EXPECT_TRUE(at::empty({3}, there.options()).cpu().isnan().all().item<bool>());
}

}  // namespace
}  // namespace cplab::gpu
