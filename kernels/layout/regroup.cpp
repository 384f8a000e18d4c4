#include "kernels/layout/regroup.hpp"

#include <ATen/ATen.h>

#include <numeric>
#include <utility>

#include "kernels/collectives.hpp"
#include "kernels/layout/shard.hpp"

namespace cplab {
namespace {

std::vector<int> all_ranks(const Layout& layout) {
  std::vector<int> ranks(layout.cp());
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

at::Tensor empty_like_with(const at::Tensor& like, Regrouping::Axes axes, int64_t tokens, int64_t features) {
  std::vector<int64_t> shape = like.sizes().vec();
  shape[axes.tokens] = tokens;
  shape[axes.features] = features;
  return like.new_empty(shape);
}

bool overlap(const std::vector<Range>& shares) {
  int64_t total = 0;
  for (const Range& share : shares) total += share.count;
  return total > shares.back().end();
}

}  // namespace

Regrouping::Regrouping(const Layout& layout, const std::vector<int>& ranks, Group group)
    : group_(std::move(group)),
      local_slots_(layout.local_slots()),
      runs_(std::make_shared<std::vector<std::vector<Run>>>()) {
  for (const int rank : ranks) runs_->push_back(layout.runs_within(rank, layout.cp() / group_.size()));
}

Regrouping::Regrouping(const Layout& layout, const Group& group)
    : Regrouping(layout, all_ranks(layout), group) {}

std::vector<Range> Regrouping::even_shares(int64_t count) const {
  std::vector<Range> shares;
  for (int member = 0; member < group_.size(); ++member)
    shares.push_back(even_share(count, group_.size(), member));
  return shares;
}

at::Tensor Regrouping::gather_tokens(const at::Tensor& local, Axes axes,
                                     const std::vector<Range>& shares) const {
  if (group_.size() == 1) return local;
  return attach_pullback(
      move_tokens(local, axes, shares), {local},
      [*this, axes, shares](const at::Tensor& grad) { return Tensors{move_features(grad, axes, shares)}; });
}

at::Tensor Regrouping::gather_features(const at::Tensor& regrouped, Axes axes,
                                       const std::vector<Range>& shares) const {
  if (group_.size() == 1) return regrouped;
  return attach_pullback(
      move_features(regrouped, axes, shares), {regrouped},
      [*this, axes, shares](const at::Tensor& grad) { return Tensors{move_tokens(grad, axes, shares)}; });
}

at::Tensor Regrouping::move_tokens(const at::Tensor& local, Axes axes,
                                   const std::vector<Range>& shares) const {
  const Untracked untracked;
  const int64_t features = shares[group_.rank()].count;
  Tensors sent;
  Tensors received;
  for (const Range& share : shares) {
    sent.push_back(local.narrow(axes.features, share.begin, share.count).contiguous());
    received.push_back(empty_like_with(local, axes, local_slots_, features));
  }
  group_.all_to_all(received, sent).wait();
  sent.clear();

  at::Tensor regrouped = empty_like_with(local, axes, local_slots_ * group_.size(), features);
  for (int member = 0; member < group_.size(); ++member) {
    put_runs(regrouped, received[member], axes.tokens, (*runs_)[member]);
  }
  return regrouped;
}

at::Tensor Regrouping::move_features(const at::Tensor& regrouped, Axes axes,
                                     const std::vector<Range>& shares) const {
  const Untracked untracked;
  at::Tensor local = empty_like_with(regrouped, axes, local_slots_, shares.back().end());
  const bool summed = overlap(shares);
  if (summed) local.zero_();

  Tensors sent;
  Tensors places;
  Tensors received;
  for (int member = 0; member < group_.size(); ++member) {
    sent.push_back(take_runs(regrouped, axes.tokens, (*runs_)[member], local_slots_));
    const at::Tensor& place =
        places.emplace_back(local.narrow(axes.features, shares[member].begin, shares[member].count));
    received.push_back(place.is_contiguous() && !summed ? place : place.new_empty(place.sizes()));
  }
  group_.all_to_all(received, sent).wait();

  for (int member = 0; member < group_.size(); ++member) {
    if (summed) {
      places[member].add_(received[member]);
    } else if (!places[member].is_same(received[member])) {
      places[member].copy_(received[member]);
    }
  }
  return local;
}

at::Tensor gather_sequence(const at::Tensor& local, int64_t dim, const Layout& layout, const Group& group) {
  const at::Tensor parts = gather_parts(local, group);
  return attach_pullback(unshard(parts.detach().unbind(), dim, layout), {parts}, [=](const at::Tensor& grad) {
    Tensors shards;
    for (int rank = 0; rank < layout.cp(); ++rank) shards.push_back(shard(grad, dim, layout, rank));
    return Tensors{at::stack(shards)};
  });
}

at::Tensor groups_for_heads(const at::Tensor& groups, int64_t dim, const HeadMap& map) {
  return map.group_of_head.empty() ? groups
                                   : groups.index_select(dim, index_tensor(map.group_of_head, groups));
}

}  // namespace cplab
