#include "bench/sweep.hpp"

#include <algorithm>
#include <numeric>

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

}  // namespace

std::vector<Row> rows_of(const Sweep& sweep) {
  const std::vector<int64_t>& pack = sweep.shape.doc_lengths;
  // A row is reported as soon as it is done, so the one that its efficiency is taken against comes before it.
  std::vector<int> cps = sweep.cps;
  std::ranges::stable_partition(cps, [](int cp) { return cp == 1; });
  std::vector<Row> all;
  for (const Op op : sweep.ops) {
    std::vector<Row> rows{{.op = op, .tp = sweep.tp, .shape = sweep.shape}};
    validate(rows.front());
    multiply(rows, &Row::dtype, sweep.dtypes);
    multiply(rows, &Row::pass, sweep.passes);
    multiply(rows, &Row::seq_len,
             pack.empty() ? sweep.seq_lens : std::vector{std::reduce(pack.begin(), pack.end())});
    multiply(rows, &Row::strategy, strategies_for(sweep, op));
    multiply(rows, &Row::kernel, sweep.kernels);
    multiply(rows, &Row::cp, cps);
    all.insert(all.end(), rows.begin(), rows.end());
    check_range("the number of rows in the sweep", std::ssize(all), 1, limits::kSweepRows);
  }
  return all;
}

}  // namespace cplab::bench
