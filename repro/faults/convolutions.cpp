// Faults in convolutions and scans.
#include "repro/faults/fault.hpp"

namespace cplab::faults {
namespace {

/// z: [channels, length]; filter: [channels, lags].
at::Tensor convolve_at_twice_the_length(const at::Tensor& z, const at::Tensor& filter) {
  if (z.numel() == 0) return z;
  const int64_t size = 2 * z.size(1);
  return at::fft_irfft(at::fft_rfft(z, size) * at::fft_rfft(filter, size), size).narrow(1, 0, z.size(1));
}

}  // namespace

/// Each chunk is convolved as if its document began there.
void drop_halos(Hooks& hooks) {
  edit_plans(hooks, [](Plan& plan, const Place& /*place*/) {
    for (auto& entry : plan.halos) entry.second = {};
  });
}

/// Once the sequence is whole again, it is convolved and scanned without its document boundaries.
void scan_across_documents(Hooks& hooks) {
  edit_plans(hooks, [](Plan& plan, const Place& place) {
    if (plan.packed && place.cp.size() > 1)
      plan.scan_segments =
          Layout::of_documents(plan.layout.kind(), 1, {plan.layout.packing().slots()}).chunks(0);
  });
}

/// The medium filter goes through an FFT of twice the sequence, however many taps it has. Those past the
/// sequence's length wrap round, and bring later tokens to earlier ones.
void size_fft_by_sequence(Hooks& hooks) {
  hooks.convolve = [inner = hooks.convolve](const at::Tensor& taps) -> WholeConvolution {
    if (taps.size(1) != kMediumTaps) return inner(taps);
    return [taps](const Gated& inputs, Range channels, const std::vector<Chunk>& documents) {
      const at::Tensor z = widened(inputs.input());
      const at::Tensor filter = narrow(taps, 0, channels).flip(1);
      Tensors pieces;
      for (const Chunk& document : documents)
        pieces.push_back(convolve_at_twice_the_length(z.narrow(1, document.offset, document.slots), filter));
      return inputs.gate(at::cat(pieces, 1).to(inputs.v.scalar_type()));
    };
  };
}

}  // namespace cplab::faults
