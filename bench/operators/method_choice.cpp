#include "bench/operators/method_choice.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>

#include "runtime/memory.hpp"

namespace cplab::bench {
namespace {

constexpr double kClearGain = 1.05;
constexpr int kTrialRuns = 3;

/// The first run also compiles and plans, so a method is given up only if its second is far behind `to_beat`
/// too.
double best_seconds(const MethodSetUp& set_up, const Device& device, double to_beat) {
  const std::function<void()> run = set_up();
  double best = INFINITY;
  for (int runs = 0; runs < kTrialRuns && (runs < 2 || best < 2 * to_beat); ++runs) {
    const auto stopwatch = device.stopwatch(Timing::compute);
    stopwatch->resume();
    run();
    stopwatch->pause();
    best = std::min(best, stopwatch->seconds());
  }
  return best;
}

}  // namespace

size_t choose_fastest(const std::vector<MethodSetUp>& methods, const Device& device) {
  const Unmetered unmetered;
  size_t chosen = 0;
  double least = INFINITY;
  for (size_t i = 0; i < methods.size() && methods.size() > 1; ++i) {
    try {
      if (const double seconds = best_seconds(methods[i], device, least); kClearGain * seconds < least) {
        chosen = i;
        least = seconds;
      }
    } catch (const c10::AcceleratorError&) {
      throw;  // After one of these, every CUDA call fails.
    } catch (const c10::Error&) {
      continue;
    }
  }
  return chosen;
}

at::Tensor trial_tensor(at::IntArrayRef shape, at::ScalarType dtype, const Device& device, bool learns) {
  return at::arange(c10::multiply_integers(shape), at::device(device.torch()).dtype(at::kFloat))
      .sin_()
      .view(shape)
      .to(dtype)
      .requires_grad_(learns);
}

void finish_trial_step(const at::Tensor& result) {
  if (result.requires_grad()) result.backward(result.detach());
}

}  // namespace cplab::bench
