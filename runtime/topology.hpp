#pragma once

#include <initializer_list>
#include <utility>
#include <vector>

#include "support/names.hpp"

namespace cplab {

enum class Axis { tp, cp, ep, dp, pp };
using Axes = std::initializer_list<Axis>;

/// Megatron's two rank orders, fastest axis first. The second is --use-tp-pp-dp-mapping.
enum class RankOrder { dp_then_pp, pp_then_dp };
inline Names names_of(RankOrder /*tag*/) {
  return {"tp-cp-ep-dp-pp", "tp-cp-ep-pp-dp"};
}

/// The world's ranks as a grid. A group is the ranks that differ only along some axes.
class RankGrid {
 public:
  /// Each axis with its size, the fastest-varying first.
  explicit RankGrid(std::vector<std::pair<Axis, int>> axes) : axes_(std::move(axes)) {}

  int coordinate(int rank, Axis axis) const;
  std::vector<int> group(int rank, Axes axes) const;
  std::vector<std::vector<int>> groups(Axes axes) const;

 private:
  std::vector<std::pair<Axis, int>> axes_;
};

/// How a world is divided. DP takes whatever TP, CP and PP leave.
struct Topology {
  int world_size = 1;
  int tp = 1;
  int cp = 1;
  int pp = 1;
  int ep = 1;
  RankOrder order = RankOrder::dp_then_pp;

  int dp() const { return world_size / (tp * cp * pp); }

  /// The grid of the dense layers: TP, CP, DP and PP.
  RankGrid grid() const;

  /// The experts regroup the same ranks with no CP axis, so an EP group may span CP peers.
  RankGrid expert_grid(int expert_tp) const;

  /// Throws an InputError unless both grids fill the world, and agree on the pipeline stages.
  void validate() const;

  bool operator==(const Topology&) const = default;
};

}  // namespace cplab
