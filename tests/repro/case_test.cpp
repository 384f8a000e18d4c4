#include <fmt/format.h>

#include <fstream>

#include "repro/catalogue.hpp"
#include "repro/faults/faults.hpp"
#include "tests/helpers.hpp"

namespace cplab {
namespace {

TEST(Cases, EachBuiltInCaseIsNamedForItsFileAndFullyDescribed) {
  const std::vector<Case> cases = built_in_cases();
  const std::vector<CaseFile> files = embedded_case_files();
  ASSERT_GE(cases.size(), 9);
  for (size_t i = 0; i < cases.size(); ++i) {
    const Json& notes = cases[i].notes;
    EXPECT_EQ(cases[i].id + ".json", files[i].name);
    for (const char* path : {"/title", "/source", "/kind", "/shrunk", "/cause/text", "/cause/status",
                             "/remedy/text", "/remedy/affected"}) {
      EXPECT_TRUE(notes.at(Json::json_pointer(path)).is_string()) << cases[i].id << path;
    }
    if (const Json& next = notes["remedy"]["next_failure"]; !next.is_null()) {
      EXPECT_EQ(std::ranges::count(cases, next.get<std::string>(), &Case::id), 1) << next;
    }
  }
}

TEST(Cases, SettingsApplyBeneathARunsOwnKeys) {
  const Case item = changed(select_cases({"evo2-long-sequence-memory"}).front(),
                            {{"cp=4", "lengths=4k", "fixed.memory-budget=1g"}});
  EXPECT_EQ(item.broken_scenario().topology.cp, 1);
  EXPECT_EQ(item.fixed_scenario().topology.cp, 4);
  EXPECT_EQ(item.fixed_scenario().memory_budget, 1 << 30);
  EXPECT_THAT(item.broken_scenario().lengths, ElementsAre(4096));
  EXPECT_EQ(item.expected_message, std::nullopt);
}

TEST(Cases, AnotherSeedStillExpectsTheMessage) {
  const Case item = changed(select_cases({"evo2-odd-length"}).front(), {.seed = 5});
  EXPECT_EQ(item.fixed_scenario().seed, 5);
  EXPECT_TRUE(item.expected_message.has_value());
}

TEST(Cases, TheManualListsEveryKeyFaultAndCase) {
  std::ifstream file(std::string(CPLAB_SOURCE_DIR) + "/docs/cases.md");
  const std::string manual(std::istreambuf_iterator<char>(file), {});
  for (const Names& names : {scenario_keys(), fault_names()}) {
    for (const std::string_view name : names)
      EXPECT_NE(manual.find(fmt::format("`{}`", name)), std::string::npos) << name;
  }
  for (const Case& item : built_in_cases()) EXPECT_NE(manual.find(item.id), std::string::npos) << item.id;
}

}  // namespace
}  // namespace cplab
