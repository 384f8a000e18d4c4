#include "runtime/topology.hpp"

#include "tests/helpers.hpp"

namespace cplab {
namespace {

Json groups_of(const RankGrid& grid, const std::string& name) {
  const auto axis = [](std::string_view text) {
    return static_cast<Axis>(parse_choice("axis", text, {"tp", "cp", "ep", "dp", "pp"}));
  };
  const auto names = split(name, '-');
  return grid.groups({axis(names.front()), axis(names.back())});
}

TEST(Topology, GroupsAreMegatrons) {
  for (const Json& item : golden("rank_groups")) {
    SCOPED_TRACE(item.dump().substr(0, 80));
    Topology topology{item["world"], item["tp"], item["cp"], item["pp"]};
    topology.order = parse_name<RankOrder>("order", item["order"].get<std::string>());
    EXPECT_EQ(topology.dp(), item["dp"].get<int>());
    for (const auto& [name, groups] : item["groups"].items())
      EXPECT_EQ(groups_of(topology.grid(), name), groups) << name;

    if (!item.contains("expert")) continue;
    topology.ep = item["expert"]["ep"];
    for (const auto& [name, groups] : item["expert"]["groups"].items()) {
      EXPECT_EQ(groups_of(topology.expert_grid(item["expert"]["etp"]), name), groups) << "expert " << name;
    }
  }
}

TEST(Topology, AWorldThatDoesNotDivideIsRefused) {
  EXPECT_THAT(refusal([] { Topology{.world_size = 10, .tp = 2, .cp = 4}.validate(); }),
              AllOf(HasSubstr("world_size is 10"), HasSubstr("world of 16")));
  EXPECT_THAT(
      refusal([] { Topology{.world_size = 4, .pp = 2, .ep = 2, .order = RankOrder::pp_then_dp}.validate(); }),
      HasSubstr("different pipeline stages"));
  EXPECT_THAT(refusal([] { Topology{.world_size = 4, .cp = 2, .ep = 3}.validate(); }),
              HasSubstr("tp x ep x pp"));
}

}  // namespace
}  // namespace cplab
