#include "kernels/layout/heads.hpp"

namespace cplab {

HeadMap map_heads(int64_t heads, int64_t groups, int members, int member) {
  const int64_t per_group = heads / groups;
  HeadMap map;
  for (int index = 0; index < members; ++index) {
    const Range& share = map.heads.emplace_back(even_share(heads, members, index));
    const int64_t end = ceil_div(share.end(), per_group);
    const int64_t begin = share.count > 0 ? share.begin / per_group : end;
    map.groups.push_back({begin, end - begin});
  }
  const Range own = map.heads[member];
  const Range own_groups = map.groups[member];
  if (own_groups.count <= 1 || own.count == own_groups.count * per_group) return map;
  for (int64_t head = own.begin; head < own.end(); ++head)
    map.group_of_head.push_back(head / per_group - own_groups.begin);
  return map;
}

}  // namespace cplab
