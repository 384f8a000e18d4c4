#include "runtime/topology.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/arithmetic.hpp"
#include "support/error.hpp"
#include "support/limits.hpp"

namespace cplab {
namespace {

RankGrid make_grid(RankOrder order, std::vector<std::pair<Axis, int>> axes) {
  if (order == RankOrder::pp_then_dp) std::swap(axes[axes.size() - 2], axes.back());
  return RankGrid(std::move(axes));
}

void require_divides(int world_size, std::string_view name, int tp, int size, int pp) {
  const int64_t product = int64_t{tp} * size * pp;
  if (world_size % product == 0) return;
  throw InputError(
      fmt::format("world_size is {}, which tp x {} x pp = {} x {} x {} = {} does not divide.", world_size,
                  name, tp, size, pp, product),
      fmt::format("Use a world of {}, or change tp, {} or pp.", round_up(world_size, product), name));
}

}  // namespace

int RankGrid::coordinate(int rank, Axis axis) const {
  for (const auto& [candidate, size] : axes_) {
    if (candidate == axis) return rank % size;
    rank /= size;
  }
  return 0;
}

std::vector<int> RankGrid::group(int rank, Axes axes) const {
  std::vector<int> members{rank};
  int stride = 1;
  for (const auto& [axis, size] : axes_) {
    if (std::ranges::find(axes, axis) != axes.end()) {
      const int own = coordinate(rank, axis);
      std::vector<int> widened;
      for (int index = 0; index < size; ++index) {
        for (const int member : members) widened.push_back(member + (index - own) * stride);
      }
      members = std::move(widened);
    }
    stride *= size;
  }
  return members;
}

std::vector<std::vector<int>> RankGrid::groups(Axes axes) const {
  int world_size = 1;
  for (const auto& axis : axes_) world_size *= axis.second;
  std::vector<std::vector<int>> all;
  for (int rank = 0; rank < world_size; ++rank) {
    const bool leads = std::ranges::all_of(axes, [&](Axis axis) { return coordinate(rank, axis) == 0; });
    if (leads) all.push_back(group(rank, axes));
  }
  return all;
}

RankGrid Topology::grid() const {
  return make_grid(order, {{Axis::tp, tp}, {Axis::cp, cp}, {Axis::dp, dp()}, {Axis::pp, pp}});
}

RankGrid Topology::expert_grid(int expert_tp) const {
  const int replicas = world_size / (expert_tp * ep * pp);
  return make_grid(order, {{Axis::tp, expert_tp}, {Axis::ep, ep}, {Axis::dp, replicas}, {Axis::pp, pp}});
}

void Topology::validate() const {
  for (const auto& [name, size] :
       {std::pair{"tp", tp}, {"cp", cp}, {"pp", pp}, {"ep", ep}, {"world_size", world_size}}) {
    check_range(name, size, 1, limits::kWorldSize);
  }
  require_divides(world_size, "cp", tp, cp, pp);
  require_divides(world_size, "ep", tp, ep, pp);
  if (order == RankOrder::pp_then_dp && pp > 1 && ep > 1 && ep != cp) {
    throw InputError(
        fmt::format("with DP outermost, ep {} and cp {} put a rank in different pipeline stages for its "
                    "experts and for its other layers.",
                    ep, cp),
        "Use the rank order tp-cp-ep-dp-pp, or make ep and cp equal.");
  }
}

}  // namespace cplab
