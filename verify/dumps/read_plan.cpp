#include "verify/dumps/read_plan.hpp"

#include <algorithm>
#include <numeric>

namespace cplab::dumps {

ReadPlan::ReadPlan(const View& view) : stepped_{view.first}, strides_(view.strides) {
  constexpr int64_t kMostWaste = 4;
  std::vector<size_t> axes(view.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, {}, [&](size_t axis) { return view.strides[axis]; });
  int64_t wanted = 1;
  for (const size_t axis : axes) {
    const int64_t size = view.shape[axis];
    if (size == 1) {  // Its stride is never used, and may be anything.
      strides_[axis] = 0;
      continue;
    }
    const int64_t span = span_ + (size - 1) * view.strides[axis];
    if (stepped_.shape.empty() && span <= kMostWaste * wanted * size) {
      elements_ = span_ = span;
      wanted *= size;
      continue;
    }
    stepped_.shape.push_back(size);
    stepped_.strides.push_back(view.strides[axis]);
    strides_[axis] = elements_;
    elements_ *= size;
  }
}

void ReadPlan::for_each_read(const std::function<void(Range)>& read) const {
  for (int64_t index = 0; index < elements_ / span_; ++index) {
    int64_t first = stepped_.first;
    int64_t rest = index;
    for (size_t axis = 0; axis < stepped_.shape.size(); rest /= stepped_.shape[axis++])
      first += rest % stepped_.shape[axis] * stepped_.strides[axis];
    read({first, span_});
  }
}

}  // namespace cplab::dumps
