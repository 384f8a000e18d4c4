#include "runtime/microbatches.hpp"

#include "tests/helpers.hpp"

namespace cplab {
namespace {

MicrobatchCalculator calculator_for(const Json& item) {
  BatchSizes sizes{item["gbs"], item["mbs"], item["dp"], std::nullopt, item["decrease_if_needed"]};
  if (const Json& ramp = item["rampup"]; !ramp.is_null()) sizes.ramp_up = RampUp{ramp[0], ramp[1], ramp[2]};
  MicrobatchCalculator calculator(sizes);
  calculator.update(item["consumed_samples"]);
  return calculator;
}

TEST(Microbatches, CountsAndRefusalsAreMegatrons) {
  for (const Json& item : golden("microbatches")) {
    // A ramp of two numbers cannot be written here; the scenario's tests cover it.
    if (item.contains("scenario") || item["rampup"].size() == 2) continue;
    SCOPED_TRACE(item.dump());
    if (!item.contains("error")) {
      const MicrobatchCalculator calculator = calculator_for(item);
      EXPECT_EQ(calculator.microbatches(), item["num_microbatches"].get<int64_t>());
      EXPECT_EQ(calculator.scheduled_batch(), item["current_gbs"].get<int64_t>());
      EXPECT_EQ(calculator.running_batch(), item["running_gbs"].get<int64_t>());
    } else if (item["error"]["type"] == "ZeroDivisionError") {
      // An accident upstream: a ramp with nothing to climb, or no time to, is simply at its top.
      EXPECT_EQ(calculator_for(item).running_batch(), item["gbs"].get<int64_t>());
    } else {
      EXPECT_THROW(calculator_for(item), InputError);
    }
  }
}

TEST(Microbatches, ARegistryIsInitialisedOnceBeforeItIsRead) {
  const MicrobatchCalculator calculator({.global = 128, .micro = 4, .dp = 2});
  MicrobatchRegistry registry;
  EXPECT_THROW(registry.calculator(), std::logic_error);
  registry.initialise(calculator);
  EXPECT_EQ(registry.calculator().microbatches(), 16);
  EXPECT_THROW(registry.initialise(calculator), std::logic_error);
}

}  // namespace
}  // namespace cplab
