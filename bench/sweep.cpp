#include "bench/sweep.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "bench/presets.hpp"
#include "bench/sweep_size.hpp"

namespace cplab::bench {
namespace {

/// Replaces each row by one for each of `values`.
template <class Value>
void multiply(std::vector<Row>& rows, Value Row::* axis, const std::vector<Value>& values) {
  std::vector<Row> product;
  for (const Row& row : rows) {
    for (const Value& value : values) product.emplace_back(row).*axis = value;
  }
  rows = std::move(product);
}

/// Returns a row for each layer of the sweep at each combination of its shape axes. The rows have no
/// documents yet, so they are cheap to make. Throws an InputError if any has an unsound shape.
std::vector<Row> shaped_layers(const Sweep& sweep) {
  std::vector<Row> variants{{.shape = sweep.shape}};
  variants.front().shape.doc_lengths.clear();
  for (const ShapeAxis& values : sweep.shape_axes) {
    for (const Row& row : std::exchange(variants, {})) {
      for (const auto& set_value : values) set_value(variants.emplace_back(row));
    }
  }
  std::vector<Row> layers;
  for (const auto& [preset, op] : sweep.layers()) {
    for (Row row : variants) {
      row.op = op;
      if (preset) row.shape = with_preset(row.shape, *preset, *op, row.tp);
      op->validate(row);
      layers.push_back(std::move(row));
    }
  }
  return layers;
}

/// Gathers rows by problem, in the order in which each problem first appears.
class Gatherer {
 public:
  void add_layer(const Sweep& sweep, const Row& layer, int64_t seed) {
    std::vector<Row> problems{layer};
    multiply(problems, &Row::dtype, sweep.dtypes);
    multiply(problems, &Row::pass, sweep.passes);
    multiply(problems, &Row::seq_len, sweep.lengths());
    for (Row& problem : problems) {
      problem.shape.doc_lengths =
          sweep.documents ? sweep.documents->pack(problem.seq_len, seed) : sweep.shape.doc_lengths;
      if (sweep.documents) problem.shape.doc_source = sweep.documents->label();
      add_problem(sweep, problem);
    }
  }

  std::vector<Row> rows() && {
    std::vector<Row> all;
    for (std::vector<Row>& rows : problems_) std::ranges::move(rows, std::back_inserter(all));
    return all;
  }

 private:
  void add_problem(const Sweep& sweep, const Row& problem) {
    // A row is reported as soon as it is done, so CP 1, which its efficiency is relative to, comes first.
    std::vector<int> cps = sweep.cps;
    std::ranges::stable_partition(cps, [](int cp) { return cp == 1; });

    std::vector<Row> rows{problem};
    multiply(rows, &Row::strategy, sweep.strategies_for(*problem.op, problem.shape));
    multiply(rows, &Row::kernel, sweep.kernels);
    multiply(rows, &Row::cp, cps);
    const size_t place = places_.emplace(problem.problem(), problems_.size()).first->second;
    if (place == problems_.size()) problems_.emplace_back();
    for (Row& row : rows) {
      if (names_.insert(row.name()).second) problems_[place].push_back(std::move(row));
    }
  }

  std::vector<std::vector<Row>> problems_;
  std::map<std::string, size_t> places_;
  std::set<std::string> names_;
};

}  // namespace

std::vector<std::pair<std::optional<Preset>, const Operator*>> Sweep::layers() const {
  std::vector<std::pair<std::optional<Preset>, const Operator*>> pairs;
  const auto add = [&](std::optional<Preset> preset) {
    const auto is_usual = [&](const Operator& op) {
      return preset ? op.is_layer_of(preset_sizes(*preset)) : op.traits().runs_by_default;
    };
    for (const Operator* op : ops.empty() ? operators_where(is_usual) : ops) pairs.emplace_back(preset, op);
  };
  std::ranges::for_each(presets, add);
  if (presets.empty()) add(std::nullopt);
  return pairs;
}

std::vector<std::optional<Strategy>> Sweep::strategies_for(const Operator& op, const Shape& sizes) const {
  const std::vector<Strategy>& own = op.traits().strategies;
  if (!strategies.empty()) return {strategies.begin(), strategies.end()};
  if (all_strategies && !own.empty()) return {own.begin(), own.end()};
  return {op.default_strategy(sizes)};
}

std::vector<int64_t> Sweep::lengths() const {
  const std::vector<int64_t>& pack = shape.doc_lengths;
  return pack.empty() ? seq_lens : std::vector{std::reduce(pack.begin(), pack.end())};
}

std::vector<Row> rows_of(const std::vector<Sweep>& sweeps, int64_t seed) {
  SweepSize size(seed);
  for (const Sweep& sweep : sweeps) size.add(sweep);
  std::vector<std::vector<Row>> layers;
  std::ranges::transform(sweeps, std::back_inserter(layers), shaped_layers);

  Gatherer gatherer;
  for (size_t i = 0; i < sweeps.size(); ++i) {
    for (const Row& layer : layers[i]) gatherer.add_layer(sweeps[i], layer, seed);
  }
  return std::move(gatherer).rows();
}

}  // namespace cplab::bench
