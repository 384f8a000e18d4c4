#include "reports/pool.hpp"

#include <gtest/gtest.h>

namespace cplab {
namespace {

Json row_of_one_process(const Json& more) {
  Json row{{"status", "ok"}, {"timing", "wall"}, {"seconds", 1.0}, {"samples", {1.0, 1.0}}};
  row.update(more);
  return row;
}

TEST(Pool, RatiosAreAveragedAndTheirIntervalsEnveloped) {
  for (const std::string key : {"efficiency", "speedup", "share_of_copy", "share_of_matmul"}) {
    const std::string interval = key + "_interval";
    Json row = pooled(row_of_one_process({{key, 1.0}, {interval, {0.5, 1.5}}}),
                      row_of_one_process({{key, 2.0}, {interval, {1.0, 2.5}}}));
    EXPECT_EQ(row[key], 1.5);
    EXPECT_EQ(row[interval], Json({0.5, 2.5}));
    row = pooled(row, row_of_one_process({{key, 3.0}}));
    EXPECT_DOUBLE_EQ(row[key], 2.0);
    EXPECT_EQ(row[interval], Json({0.5, 3.0}));
  }
}

TEST(Pool, EachMethodIsNamedOnce) {
  Json row = row_of_one_process({{"method", "shifted"}});
  for (const char* method : {"chunks of 128", "shifted", "block-fft"})
    row = pooled(row, row_of_one_process({{"method", method}}));
  EXPECT_EQ(row["method"], "block-fft and chunks of 128 and shifted");
}

TEST(Pool, OneDisturbedProcessMarksThreeButNotFour) {
  Json row = row_of_one_process({{"disturbed", true}});
  for (int processes = 2; processes <= 4; ++processes) {
    row = pooled(row, row_of_one_process({{"disturbed", false}}));
    EXPECT_EQ(row["disturbed"], processes < 4);
  }
}

TEST(Pool, SamplesOfAnotherClockAreLeftOut) {
  const Json row = row_of_one_process(Json::object());
  EXPECT_EQ(pooled(row, row_of_one_process({{"timing", "compute"}})), row);
}

}  // namespace
}  // namespace cplab
