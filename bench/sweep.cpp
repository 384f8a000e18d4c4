#include "bench/sweep.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "bench/presets.hpp"
#include "support/limits.hpp"

namespace cplab::bench {
namespace {

std::vector<std::optional<Strategy>> strategies_for(const Sweep& sweep, Op op) {
  const std::vector<Strategy> own = strategies_of(op);
  if (!sweep.strategies.empty()) return {sweep.strategies.begin(), sweep.strategies.end()};
  if (own.empty()) return {std::nullopt};
  if (sweep.all_strategies) return {own.begin(), own.end()};
  // Sharding's strategies are the layouts.
  return {op == Op::shard ? parse_name<Strategy>("--layout", name_of(sweep.shape.layout)) : own.front()};
}

void validate(const Row& row) {
  if (row.op == Op::attention) require_multiple("--heads", row.shape.heads, "--kv-heads", row.kv_heads());
  if (row.op == Op::mamba2) require_multiple("--heads", row.shape.heads, "--groups", row.groups());
  if (row.is_hyena()) require_multiple("--channels", row.shape.channels, "--groups", row.groups());
  check_range("--batch x the number of documents",
              row.shape.batch * std::max<int64_t>(std::ssize(row.shape.doc_lengths), 1), 1, limits::kSamples);
}

/// Replaces each row by one for each of `values`.
template <class Value>
void multiply(std::vector<Row>& rows, Value Row::* axis, const std::vector<Value>& values) {
  check_range("the number of rows in the sweep", std::ssize(rows) * std::ssize(values), 1,
              limits::kSweepRows);
  std::vector<Row> product;
  for (const Row& row : rows) {
    for (const Value& value : values) product.emplace_back(row).*axis = value;
  }
  rows = std::move(product);
}

/// A row for each operation, with its sizes.
std::vector<Row> layers_of(const Sweep& sweep) {
  std::vector<Row> layers;
  for (const Preset preset : sweep.presets) {
    for (const Op op : sweep.ops.empty() ? ops_of(preset) : sweep.ops)
      layers.push_back({.op = op, .tp = sweep.tp, .shape = with_preset(sweep.shape, preset, op, sweep.tp)});
  }
  if (!layers.empty()) return layers;
  const std::vector usual{Op::shard, Op::attention, Op::hyena_short, Op::hyena_medium, Op::hyena_long};
  for (const Op op : sweep.ops.empty() ? usual : sweep.ops)
    layers.push_back({.op = op, .tp = sweep.tp, .shape = sweep.shape});
  return layers;
}

/// Gathers rows by problem, in the order in which each is first met.
class Gatherer {
 public:
  void add(const Sweep& sweep, int64_t seed) {
    const std::vector<int64_t>& pack = sweep.shape.doc_lengths;
    for (const Row& layer : layers_of(sweep)) {
      std::vector<Row> problems{layer};
      multiply(problems, &Row::dtype, sweep.dtypes);
      multiply(problems, &Row::pass, sweep.passes);
      multiply(problems, &Row::seq_len,
               pack.empty() ? sweep.seq_lens : std::vector{std::reduce(pack.begin(), pack.end())});
      for (Row& problem : problems) {
        if (sweep.documents) {
          problem.shape.doc_lengths = sweep.documents->pack(problem.seq_len, seed);
          problem.shape.doc_source = sweep.documents->label();
        }
        validate(problem);
        add(sweep, problem);
      }
    }
  }

  std::vector<Row> rows() && {
    std::vector<Row> all;
    for (std::vector<Row>& rows : problems_) std::ranges::move(rows, std::back_inserter(all));
    return all;
  }

 private:
  void add(const Sweep& sweep, const Row& problem) {
    // A row is reported as soon as it is done, so the one that its efficiency is taken against comes first.
    std::vector<int> cps = sweep.cps;
    std::ranges::stable_partition(cps, [](int cp) { return cp == 1; });
    const std::vector<std::optional<Strategy>> strategies = strategies_for(sweep, problem.op);
    const int64_t count = std::ssize(strategies) * std::ssize(sweep.kernels) * std::ssize(cps);
    check_range("the number of rows in the sweep", rows_ += count, 1, limits::kSweepRows);
    check_range("the number of documents in all the rows of the sweep",
                documents_ += count * std::ssize(problem.shape.doc_lengths), 0, limits::kSweepDocuments);

    std::vector<Row> rows{problem};
    multiply(rows, &Row::strategy, strategies);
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
  int64_t rows_ = 0;
  int64_t documents_ = 0;
};

}  // namespace

std::vector<Row> rows_of(const std::vector<Sweep>& sweeps, int64_t seed) {
  Gatherer gatherer;
  for (const Sweep& sweep : sweeps) gatherer.add(sweep, seed);
  return std::move(gatherer).rows();
}

}  // namespace cplab::bench
