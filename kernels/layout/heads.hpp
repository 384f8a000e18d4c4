#pragma once

#include <cstdint>
#include <vector>

#include "support/arithmetic.hpp"

namespace cplab {

/// How the heads are divided among the members of an all-to-all, for any number of either. Heads come in
/// equal groups that share something, such as a KV head or Mamba's B and C. A member gets every group of
/// which it has a head. If there are more members than heads, some members get nothing.
struct HeadMap {
  std::vector<Range> heads;   ///< The heads of each member.
  std::vector<Range> groups;  ///< The groups of each member. Neighbouring members may share a group.

  /// The group of each of this member's heads, counted from the member's first group. It is empty if the
  /// heads fall evenly into the groups.
  std::vector<int64_t> group_of_head;
};

HeadMap map_heads(int64_t heads, int64_t groups, int members, int member);

}  // namespace cplab
