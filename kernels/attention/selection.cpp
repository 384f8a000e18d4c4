#include "kernels/attention/selection.hpp"

#include <utility>

#include "kernels/layout/shard.hpp"

namespace cplab {

Range Selection::add(Range range) {
  if (!runs_.empty() && runs_.back().whole + runs_.back().count == range.begin) {
    runs_.back().count += range.count;
  } else {
    runs_.push_back({count_, range.begin, 1, range.count});
  }
  return {std::exchange(count_, count_ + range.count), range.count};
}

at::Tensor Selection::of(const at::Tensor& all) const {
  if (runs_.size() == 1) return all.narrow(0, runs_.front().whole, count_);
  return take_runs(all.contiguous(), 0, runs_, count_);
}

void Selection::put_back(const at::Tensor& all, const at::Tensor& selected) const {
  if (runs_.size() > 1) put_runs(all, selected, 0, runs_);
}

void Selection::add_to(const at::Tensor& all, const at::Tensor& terms) const {
  if (runs_.size() == 1) return static_cast<void>(of(all).add_(terms));
  std::vector<int64_t> rows;
  for (const Run& run : runs_) {
    for (int64_t i = 0; i < run.count; ++i) rows.push_back(run.whole + i);
  }
  all.index_add_(0, index_tensor(rows, all), terms.to(all.scalar_type()));
}

void RowSums::add(const Selection& rows, const at::Tensor& term) {
  if (!sums_.defined() && rows.count() == shape_.front()) {
    sums_ = term;
  } else {
    rows.add_to(dense(), term);
  }
}

const at::Tensor& RowSums::dense() {
  sums_ = sums_.defined() ? sums_.to(options_).contiguous() : at::zeros(shape_, options_);
  return sums_;
}

}  // namespace cplab
