#pragma once

#include <cstdint>
#include <vector>

#include "support/arithmetic.hpp"

namespace cplab {

/// Heads dealt to the members of an all-to-all, for any counts. Heads come in equal groups that share
/// something (a KV head, Mamba's B and C), and a member gets each group that it has a head of. With more
/// members than heads, some get nothing.
struct HeadMap {
  std::vector<Range> heads;   ///< For each member.
  std::vector<Range> groups;  ///< For each member; neighbours may overlap.

  /// Empty if this member's heads fall evenly into its groups. Otherwise each head's group, counted from
  /// the member's first.
  std::vector<int64_t> group_of_head;
};

HeadMap map_heads(int64_t heads, int64_t groups, int members, int member);

}  // namespace cplab
