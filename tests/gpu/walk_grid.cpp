#include <cstring>
#include <memory>

#include "kernels/gpu/enqueue.hpp"

namespace cplab {
namespace {

constexpr size_t kStaticSharedBytes = size_t{48} << 10;
constexpr size_t kArgumentBytes = 4096;

/// The threads take their turns in alternating order, so that one that relies on another's turn gets rubbish.
template <int Threads>
struct WalkedBlock {
  int64_t number;
  int64_t steps = 0;

  int64_t index() const { return number; }

  template <class Step>
  void each(const Step& step) {
    const bool backwards = (number + steps++) % 2 == 1;
    for (int turn = 0; turn < Threads; ++turn) step(backwards ? Threads - 1 - turn : turn);
  }
};

}  // namespace

void walk_grid(const gpu::AnyKernel& kernel, int64_t first) {
  std::visit(
      [first]<class Kernel>(const Kernel& chosen) {
        using Shared = typename Kernel::Shared;
        static_assert(sizeof(Shared) <= kStaticSharedBytes && sizeof(Kernel) <= kArgumentBytes);
        const auto shared = std::make_unique<Shared>();
        for (int64_t number = chosen.blocks() - 1; number >= first; --number) {
          std::memset(static_cast<void*>(shared.get()), 0xff, sizeof(Shared));
          WalkedBlock<Kernel::kThreads> block{number};
          chosen.run(block, *shared);
        }
      },
      kernel);
}

}  // namespace cplab
