#include "kernels/collectives.hpp"

#include <ATen/ATen.h>

#include <numeric>

namespace cplab {
namespace {

at::Tensor move_rows(const at::Tensor& rows, const std::vector<int64_t>& sent,
                     const std::vector<int64_t>& received, const Group& group) {
  const Untracked untracked;
  std::vector<int64_t> shape = rows.sizes().vec();
  shape.front() = std::reduce(received.begin(), received.end());
  at::Tensor result = rows.new_empty(shape);
  group.all_to_all(result.split_with_sizes(received), rows.contiguous().split_with_sizes(sent)).wait();
  return result;
}

}  // namespace

at::Tensor gather_parts(const at::Tensor& part, const Group& group) {
  std::vector<int64_t> shape = part.sizes().vec();
  shape.insert(shape.begin(), group.size());
  const at::Tensor gathered = at::empty(shape, part.options());
  group.all_gather(gathered, part.detach().contiguous()).wait();
  return attach_pullback(gathered, {part}, [group](const at::Tensor& grad) {
    const at::Tensor sum = grad.new_empty(grad.sizes().slice(1));
    group.reduce_scatter(sum, grad.contiguous()).wait();
    return Tensors{sum};
  });
}

at::Tensor exchange_rows(const at::Tensor& rows, const std::vector<int64_t>& sent_rows,
                         const std::vector<int64_t>& received_rows, const Group& group) {
  return attach_pullback(
      move_rows(rows, sent_rows, received_rows, group), {rows},
      [=](const at::Tensor& grad) { return Tensors{move_rows(grad, received_rows, sent_rows, group)}; });
}

}  // namespace cplab
