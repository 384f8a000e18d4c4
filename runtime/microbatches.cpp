#include "runtime/microbatches.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include "support/arithmetic.hpp"
#include "support/error.hpp"
#include "support/limits.hpp"
#include "support/text.hpp"

namespace cplab {

MicrobatchCalculator::MicrobatchCalculator(const BatchSizes& sizes) : sizes_(sizes) {
  check_range("global_batch", sizes.global, 1, limits::kSamples);
  check_range("micro_batch", sizes.micro, 1, limits::kSamples);
  check_range("dp", sizes.dp, 1, limits::kWorldSize);
  if (const auto& ramp = sizes.ramp_up) {
    check_range("ramp_up's start", ramp->start, 1, sizes.global);
    check_range("ramp_up's increment", ramp->increment, 1, limits::kSamples);
    check_range("ramp_up's samples", ramp->samples, 0, int64_t{1} << 40);
    if ((sizes.global - ramp->start) % ramp->increment != 0) {
      throw InputError(fmt::format("ramp_up cannot get from {} to {} in steps of {}.", ramp->start,
                                   sizes.global, ramp->increment),
                       fmt::format("Use an increment that divides {}.", sizes.global - ramp->start));
    }
  }
  update(0);
}

void MicrobatchCalculator::update(int64_t consumed_samples) {
  int64_t batch = sizes_.global;
  if (const auto& ramp = sizes_.ramp_up; ramp && consumed_samples < ramp->samples) {
    const int64_t increments = (sizes_.global - ramp->start) / ramp->increment;
    batch = ramp->start + consumed_samples * increments / ramp->samples * ramp->increment;
  }
  const int64_t unit = sizes_.micro * sizes_.dp;
  if (batch < unit || (batch % unit != 0 && !sizes_.round_down)) {
    throw InputError(
        fmt::format("global_batch is {}{}, which micro_batch x dp = {} x {} does not divide.", batch,
                    batch == sizes_.global ? "" : " at this point of ramp_up", sizes_.micro, sizes_.dp),
        fmt::format("Use a multiple of {}, such as {}.", unit, round_up(batch, unit)));
  }
  scheduled_ = batch;
}

void MicrobatchRegistry::initialise(const MicrobatchCalculator& calculator) {
  if (calculator_) throw std::logic_error("this registry already holds a microbatch calculator");
  calculator_ = calculator;
}

const MicrobatchCalculator& MicrobatchRegistry::calculator() const {
  if (!calculator_)
    throw std::logic_error("this registry holds no microbatch calculator: it was never initialised");
  return *calculator_;
}

}  // namespace cplab
