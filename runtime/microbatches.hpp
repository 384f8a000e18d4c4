#pragma once

#include <cstdint>
#include <optional>

namespace cplab {

/// The global batch grows from `start` by `increment`, evenly over the first `samples` samples.
struct RampUp {
  int64_t start = 0;
  int64_t increment = 0;
  int64_t samples = 0;
};

/// The sizes that decide the number of microbatches: global / (micro * dp). The CP size plays no part,
/// because the ranks of a CP group share their samples.
struct BatchSizes {
  int64_t global = 1;
  int64_t micro = 1;
  int64_t dp = 1;
  std::optional<RampUp> ramp_up;
  bool round_down =
      false;  ///< Shrink a global batch that micro x dp does not divide, instead of refusing it.
};

/// Works out how many microbatches each DP replica runs in a step. It throws an InputError for sizes that do
/// not fit together.
class MicrobatchCalculator {
 public:
  explicit MicrobatchCalculator(const BatchSizes& sizes);

  /// Sets the global batch to the size that the ramp prescribes after this many samples.
  void update(int64_t consumed_samples);

  int64_t microbatches() const { return running_batch() / (sizes_.micro * sizes_.dp); }
  int64_t scheduled_batch() const { return scheduled_; }
  int64_t running_batch() const { return scheduled_ - scheduled_ % (sizes_.micro * sizes_.dp); }

 private:
  BatchSizes sizes_;
  int64_t scheduled_ = 0;
};

/// Where a job keeps its calculator between set-up and the training loop. Frameworks make this a global.
class MicrobatchRegistry {
 public:
  void initialise(const MicrobatchCalculator& calculator);  ///< Throws if it is called twice.
  const MicrobatchCalculator& calculator() const;           ///< Throws before `initialise`.

 private:
  std::optional<MicrobatchCalculator> calculator_;
};

}  // namespace cplab
