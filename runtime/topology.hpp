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
  /// Takes each axis with its size, starting with the axis that varies fastest.
  explicit RankGrid(std::vector<std::pair<Axis, int>> axes) : axes_(std::move(axes)) {}

  int coordinate(int rank, Axis axis) const;
  std::vector<int> group(int rank, Axes axes) const;
  std::vector<std::vector<int>> groups(Axes axes) const;

 private:
  std::vector<std::pair<Axis, int>> axes_;
};

/// How the ranks of a job are divided among the kinds of parallelism. dp = world_size / (tp * cp * pp).
struct Topology {
  int world_size = 1;
  int tp = 1;
  int cp = 1;
  int pp = 1;
  int ep = 1;
  RankOrder order = RankOrder::dp_then_pp;

  int dp() const { return world_size / (tp * cp * pp); }

  /// Returns the grid of the dense layers, whose axes are TP, CP, DP and PP.
  RankGrid grid() const;

  /// Returns the grid of the expert layers. It has no CP axis, so an EP group may span CP peers.
  RankGrid expert_grid(int expert_tp) const;

  /// Throws an InputError unless both grids fill the world, and agree on the pipeline stages.
  void validate() const;

  bool operator==(const Topology&) const = default;
};

}  // namespace cplab
