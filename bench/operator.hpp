#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/presets.hpp"
#include "bench/row.hpp"
#include "bench/workload.hpp"
#include "support/arithmetic.hpp"

namespace cplab::bench {

/// The kinds of function that a subject (another framework's code) can offer to be timed.
enum class SubjectFunction { attention, convolution, gated_convolution, modal_filter, mamba2 };

/// Something that `bench --op` can measure. An operator owns every fact about itself, so the rest of bench/
/// asks it and never tests which operator a row has.
///
/// To add one, write a source file in bench/operators/ that derives from KernelOperator, and add a line to
/// bench/operators/table.inc. mamba.cpp is a short example. Every `row` below is a row of this operator.
class Operator {
 public:
  /// The facts that do not depend on a row.
  struct Traits {
    std::string_view name;             ///< As `--op` and reports spell it.
    std::vector<Strategy> strategies;  ///< Empty if the operator offers no choice.
    bool runs_by_default = false;      ///< Whether a sweep with no `--op` and no preset measures it.
    bool has_stock_kernel = false;
    bool takes_whole_inputs = false;  ///< Whether each rank gets the whole padded pack instead of its shard.
    std::string_view unit_name;       ///< What `units` counts, such as "KV head".
    std::string_view lane_name;       ///< What `lanes` counts, such as "head".
    std::optional<SubjectFunction> subject_function;  ///< What a subject must offer to be timed on its rows.
    std::optional<int64_t> taps;                      ///< The filter's length, for a finite convolution.
  };

  explicit Operator(Traits traits) : traits_(std::move(traits)) {}
  virtual ~Operator() = default;

  const Traits& traits() const { return traits_; }
  std::string_view name() const { return traits_.name; }

  // Shapes

  /// Returns the keys of `row.shape` that this operator reads, with their values. They appear in the row's
  /// name and in its result, in this order.
  virtual Json shape_json(const Row& row) const = 0;

  /// Returns the number of values in one token of an activation. The default is heads x head size.
  virtual int64_t width(const Row& row) const;

  /// Returns the number of heads or groups that do not affect each other, and the number of heads or channels
  /// in each of those. A large row is checked on a sample of them (see sampling.hpp).
  virtual int64_t units(const Row& /*row*/) const { return 1; }
  virtual int64_t lanes(const Row& /*row*/) const { return 1; }

  /// Returns how the row's tokens are sharded. The default is what `--layout` says.
  virtual LayoutKind layout_kind(const Row& row) const { return row.shape.layout; }

  /// Returns the strategy of a sweep that names none. The default is the first of the traits' strategies.
  virtual std::optional<Strategy> default_strategy(const Shape& shape) const;

  // Limits

  /// Throws an InputError that names the flags if the row's sizes contradict each other.
  virtual void validate(const Row& /*row*/) const {}

  /// Returns why this operator cannot run the row, if it cannot. Row::skip_reason has the general reasons.
  virtual std::optional<std::string> skip_reason(const Row& /*row*/, bool /*on_gpu*/) const { return {}; }

  // Presets

  /// Returns whether a model of these sizes has a layer that mixes tokens with this operator.
  virtual bool is_layer_of(const PresetSizes& /*sizes*/) const { return false; }

  /// Sets any sizes of `shape` that with_preset does not, for one of `tp` tensor-parallel ranks.
  virtual void apply_preset(Shape& /*shape*/, const PresetSizes& /*sizes*/, int /*tp*/) const {}

  /// Returns why this operator cannot be measured at a preset's sizes, if it cannot. By default it can be
  /// only if it is one of the preset's layers.
  virtual std::optional<std::string> preset_skip_reason(Preset preset) const;

  // Work

  /// Returns the floating-point operations of one step on all ranks together, if they may bound the row.
  virtual std::optional<double> flops(const Row& /*row*/) const { return {}; }

  /// Returns the bytes that one rank must read and write in a step, if memory bandwidth may bound the row.
  virtual std::optional<int64_t> bytes_moved(const Row& /*row*/) const { return {}; }

  /// Returns the work for one head or channel of a chunk, in a document of `length` tokens. The unit is
  /// arbitrary, since only ratios between ranks are reported. The default is the chunk's real tokens.
  virtual double chunk_work(const Row& row, const Chunk& chunk, int64_t length) const;

  /// Returns the number of heads or channels that an all-to-all divides between its ranks.
  virtual int64_t divided_features(const Row& row) const { return row.shape.heads; }

  // One rank's memory (see estimate.hpp)

  /// Returns the size of a rank's inputs and outputs for each slot, in values of the row's dtype.
  virtual double values_per_slot(const Row& row) const = 0;

  /// Returns the bytes of temporary tensors that a rank holds at its peak, for each slot.
  virtual double workspace_bytes_per_slot(const Row& /*row*/) const { return 0; }

  // The memory of the check (see memory_capacity.hpp)

  /// Returns the reference's peak bytes for each token of one unit, when it takes this many of the unit's
  /// lanes. The estimate errs high.
  virtual double reference_bytes(const Row& row, int64_t lanes) const = 0;

  /// Returns the host memory for checking the row on all its ranks, if the operator has an estimate of its
  /// own.
  virtual std::optional<double> host_bytes(const Row& /*row*/) const { return {}; }

  // Running

  /// Returns the maker of workloads for the rows of one problem. `solo` says that one rank runs alone. No
  /// tensor is drawn until the first workload is made.
  virtual WorkloadMaker workloads(int64_t seed, bool solo) const = 0;

 private:
  Traits traits_;
};

}  // namespace cplab::bench
