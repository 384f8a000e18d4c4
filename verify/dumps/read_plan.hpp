#pragma once

#include <functional>
#include <vector>

#include "support/arithmetic.hpp"

namespace cplab::dumps {

/// A strided part of a stored tensor. It counts in elements, from the tensor's first.
struct View {
  int64_t first = 0;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
};

/// How to fetch a view that is not empty in few reads, which together are at most four times its size. The
/// axes with the smallest strides are read as they lie, gaps included, and the others are stepped through.
class ReadPlan {
 public:
  explicit ReadPlan(const View& view);

  /// Calls `read` with each range of elements. They are to be laid end to end in a buffer.
  void for_each_read(const std::function<void(Range)>& read) const;

  int64_t elements() const { return elements_; }                    ///< The size of that buffer.
  const std::vector<int64_t>& strides() const { return strides_; }  ///< The view's strides in that buffer.

 private:
  View stepped_;  // The axes that are stepped through, the fastest first.
  int64_t span_ = 1;
  int64_t elements_ = 1;
  std::vector<int64_t> strides_;
};

}  // namespace cplab::dumps
