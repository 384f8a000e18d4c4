#include "support/expression.hpp"

#include "tests/helpers.hpp"

namespace cplab {
namespace {

Quantity value_of(const std::string& text) {
  return evaluate(text, [](std::string_view name) { return name == "job.cp" ? Quantity{4} : Quantity{}; });
}

TEST(Expression, HasThePrecedenceOfC) {
  const std::vector<std::pair<const char*, int64_t>> cases{{"1 + 2 * 3 - 8 / 4 - 1", 4},
                                                           {"83626 % (2 * job.cp)", 2},
                                                           {"2 ** 3 ** 2", 512},
                                                           {"-3 + 5", 2},
                                                           {"1 < 2 == 2 >= 2", 1},
                                                           {"2 <= 1 || !(3 != 3)", 1},
                                                           {"1 || 0 && 0", 1},
                                                           {"0 ? 1 : 2 ? 3 : 4", 3},
                                                           {"round_up(83626, lcm(4, 2))", 83628},
                                                           {"min(1, 2) + max(1, 2)", 3},
                                                           {"x ?? 0 > 1", 0},
                                                           {"job.cp ?? 1 * 2", 8}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(value_of(text).value, expected) << text;
}

TEST(Expression, WhatCannotBeToldIsUnknown) {
  for (const char* text : {"x + 1", "x && 1", "x || 0", "!x", "x ? 1 : 1", "1 / 0", "1 % 0", "2 ** 63",
                           "round_up(1, 0)", "9223372036854775807 + 1", "(-9223372036854775807 - 1) / -1"})
    EXPECT_EQ(value_of(text).value, std::nullopt) << text;
  EXPECT_TRUE(value_of("x && 0").is_false());
  EXPECT_TRUE(value_of("x || 2").is_true());
}

TEST(Expression, AFallbackMarksAllThatRestsOnIt) {
  EXPECT_TRUE(value_of("2 * x ?? 1").is_assumed);
  EXPECT_FALSE(value_of("2 * job.cp ?? 1").is_assumed);
}

TEST(Expression, AnythingElseIsRefused) {
  for (const std::string& text :
       std::vector<std::string>{"", "1 +", "(1", "1 2", "4k", "lcm(1)", "1 ? 2", std::string(100'000, '(')})
    EXPECT_THAT(refusal([&] { value_of(text); }), HasSubstr("is not a valid expression")) << text;
}

}  // namespace
}  // namespace cplab
