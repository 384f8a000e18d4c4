#include "kernels/hyena/halo.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <map>

#include "kernels/autograd.hpp"

namespace cplab {
namespace {

using Routes = std::vector<HaloPlan::Route>;

/// The positions that a chunk needs from before it.
Range wanted_by(const Chunk& chunk, int64_t width) {
  const int64_t count = chunk.tokens > 0 ? std::min(width, chunk.position) : 0;
  return {chunk.position - count, count};
}

/// Appends the positions that `source` holds of `wanted`, each plus `shift`.
void append_overlap(std::vector<int64_t>& list, const Chunk& source, Range wanted, int64_t shift) {
  const int64_t end = std::min(wanted.end(), source.position + source.slots);
  for (int64_t position = std::max(wanted.begin, source.position); position < end; ++position) {
    list.push_back(position + shift);
  }
}

void flatten(const std::map<int, std::vector<int64_t>>& by_peer, Routes& routes,
             std::vector<int64_t>& entries) {
  for (const auto& [peer, list] : by_peer) {
    routes.push_back({peer, std::ssize(list)});
    entries.insert(entries.end(), list.begin(), list.end());
  }
}

/// Sends columns along one set of routes and receives them along the other. Messages are token-major.
at::Tensor move_columns(const at::Tensor& columns, const Routes& sends, const Routes& receives,
                        int64_t received, const Group& group) {
  const auto messages = [](const at::Tensor& rows, const Routes& routes) {
    std::vector<Message> all;
    int64_t first = 0;
    for (const auto& [peer, count] : routes) {
      all.push_back({peer, rows.narrow(0, first, count)});
      first += count;
    }
    return all;
  };
  const at::Tensor incoming = columns.new_empty({received, columns.size(0)});
  group.exchange(messages(columns.t().contiguous(), sends), messages(incoming, receives)).wait();
  return incoming.t();
}

}  // namespace

HaloPlan plan_halo(const Layout& layout, int rank, int64_t width) {
  TORCH_CHECK(layout.has_unbroken_chunks(), "a halo needs the zigzag or contiguous layout");
  HaloPlan plan;
  std::map<int, std::vector<int64_t>> sent;
  std::map<int, std::vector<int64_t>> received;
  int64_t columns = 0;
  // Both sides list a pair of ranks' transfers by document, then by source chunk, then by target chunk.
  for (int64_t document = 0; document < layout.packing().documents(); ++document) {
    const std::vector<Chunk> own = layout.chunks(rank, document);
    const int64_t reach = own.front().slots > 0 && width > 0 ? ceil_div(width, own.front().slots) : 0;
    std::map<int64_t, std::vector<int64_t>> columns_by_source;

    for (const Chunk& chunk : own) {
      const Range wanted = wanted_by(chunk, width);
      plan.columns.push_back({columns, wanted.count});
      for (int64_t from = std::max<int64_t>(chunk.index - reach, 0); from < chunk.index && wanted.count > 0;
           ++from) {
        append_overlap(columns_by_source[from], layout.chunk(document, from), wanted, columns - wanted.begin);
      }
      columns += wanted.count;

      for (int64_t to = chunk.index + 1;
           to <= std::min(chunk.index + reach, layout.chunks_per_document() - 1); ++to) {
        const Chunk target = layout.chunk(document, to);
        if (target.tokens == 0) break;
        append_overlap(sent[target.rank], chunk, wanted_by(target, width), chunk.offset - chunk.position);
      }
    }
    for (const auto& [from, list] : columns_by_source) {
      std::ranges::copy(list, std::back_inserter(received[layout.chunk(document, from).rank]));
    }
  }
  flatten(sent, plan.sends, plan.sent_slots);
  flatten(received, plan.receives, plan.received_columns);
  return plan;
}

at::Tensor fetch_halo(const at::Tensor& tails, const HaloPlan& plan, const Group& group) {
  const Untracked untracked;
  at::Tensor arrived =
      move_columns(tails, plan.sends, plan.receives, std::ssize(plan.received_columns), group);
  if (std::ranges::is_sorted(plan.received_columns)) return arrived;
  return at::empty_like(arrived.t())
      .index_copy_(0, index_tensor(plan.received_columns, tails), arrived.t())
      .t();
}

at::Tensor return_halo(const at::Tensor& halo_grad, const HaloPlan& plan, const Group& group) {
  const Untracked untracked;
  return move_columns(halo_grad.index_select(1, index_tensor(plan.received_columns, halo_grad)),
                      plan.receives, plan.sends, std::ssize(plan.sent_slots), group);
}

void add_to_tails(const at::Tensor& grad, const HaloPlan& plan, const at::Tensor& terms) {
  const std::vector<int64_t>& slots = plan.sent_slots;
  if (grad.scalar_type() == at::kFloat)
    return static_cast<void>(grad.scatter_add_(1, index_tensor(slots, grad).expand_as(terms), terms));
  // A short chunk's slot comes up once for each chunk that it reaches, so the terms are first summed in
  // float32. The distinct slots are found on the host, which would otherwise wait for a GPU to say how many
  // there are.
  const auto [distinct, inverse] = at::_unique(index_tensor(slots), /*sorted=*/true, /*return_inverse=*/true);
  const at::Tensor index = distinct.to(grad.device(), /*non_blocking=*/true);
  const at::Tensor places = inverse.to(grad.device(), /*non_blocking=*/true);
  const at::Tensor sums = widened(grad.gather(1, index.expand({grad.size(0), -1})))
                              .scatter_add_(1, places.expand_as(terms), terms);
  // On the CPU, `scatter_` would widen the whole of a 16-bit tensor first.
  grad.index_copy_(1, index, sums.to(grad.scalar_type()));
}

}  // namespace cplab
