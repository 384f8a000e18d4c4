#include "bench/measurement.hpp"

#include <thread>

#include "bench/operators/method_choice.hpp"
#include "bench/paired_ratio.hpp"
#include "tests/bench/rows.hpp"

namespace cplab::bench {
namespace {

using Seconds = std::vector<double>;

Measurement timed(int cp, Timing timing, const Seconds& samples) {
  return {.row = row_of(operators::hyena_short(), Strategy::halo, cp, {64}),
          .timing = timing,
          .samples = samples,
          .compute_samples = samples,
          .disturbed_samples = std::vector<bool>(samples.size())};
}

TEST(PairedRatio, ADriftCancelsInEachRound) {
  // The ratio of the medians would be 2 / 2.
  EXPECT_EQ(paired_ratio({2, 2, 8}, {1, 2, 4}).median, 2);
}

TEST(PairedRatio, ItsIntervalHasTheMedianNineteenTimesInTwenty) {
  const auto interval = [](int rounds) {
    Seconds ratios(rounds);
    std::iota(ratios.rbegin(), ratios.rend(), 1);
    return paired_ratio(ratios, Seconds(rounds, 1)).interval;
  };
  EXPECT_EQ(interval(1), std::nullopt);
  // These ranks are those of the sign test's tables.
  for (const auto& [rounds, low] : {std::pair(3, 1), {6, 1}, {8, 1}, {9, 2}, {15, 4}, {100, 40}, {2000, 956}})
    EXPECT_THAT(interval(rounds).value(), ElementsAre(low, rounds + 1 - low));
}

TEST(Measurement, AComputeTimeIsSetAgainstAComputeTime) {
  Measurement single = timed(1, Timing::wall, {16, 24, 20});
  single.compute_samples = {8, 8, 8};
  const Measurement split = timed(4, Timing::compute, {2.5, 2, 4});
  const Json result = to_json(split, {&single, &split});
  EXPECT_EQ(result["efficiency"], 0.8);
  EXPECT_EQ(result["efficiency_interval"], Json({0.5, 1}));

  const Measurement by_wall = timed(2, Timing::wall, {16, 24, 20});
  EXPECT_EQ(to_json(by_wall, {&single, &by_wall})["efficiency"], 0.5);
}

TEST(Measurement, RanksThatWereTimedApartAreAsSlowAsTheSlowestOfThem) {
  // The host interrupts another rank in each round. Ranks that ran side by side would each time have waited
  // for it.
  Measurement split = timed(3, Timing::compute, {9, 9, 9});
  split.rank_samples = {{9, 1, 1}, {2, 9, 2}, {1, 1, 9}};
  EXPECT_EQ(to_json(split, {})["samples"], Json({2, 9, 2}));
  EXPECT_EQ(to_json(split, {})["seconds"], 2);
  split.timing = Timing::wall;
  EXPECT_EQ(to_json(split, {})["seconds"], 9);
}

TEST(Measurement, RowsThatDidNotTakeTurnsHaveNoRatio) {
  Measurement single = timed(1, Timing::wall, {8});
  single.row_set = 1;
  const Measurement split = timed(2, Timing::wall, {4});
  EXPECT_EQ(to_json(split, {&single, &split})["efficiency"], nullptr);
}

TEST(Measurement, ARowIsDisturbedIfEitherSideOfItsRatioWas) {
  Measurement single = timed(1, Timing::wall, Seconds(8, 2));
  Measurement split = timed(2, Timing::wall, Seconds(8, 1));
  single.disturbed_samples[0] = single.disturbed_samples[1] = true;
  EXPECT_EQ(to_json(split, {&single, &split})["disturbed"], false);
  split.disturbed_samples[5] = true;
  EXPECT_EQ(to_json(split, {&single, &split})["disturbed"], true);
  EXPECT_EQ(to_json(single, {&single, &split})["disturbed"], false);
}

TEST(Timing, RanksThatShareCoresWorkOneAtATime) {
  std::atomic<int> working = 0;
  std::atomic<int> overlaps = 0;
  spawn(4, {}, [&](const Rank& rank) {
    time_steps(rank, {Timing::compute, 5}, {}, [&] {
      for (int stretch = 0; stretch < 2; ++stretch) {
        overlaps += working++;
        std::this_thread::sleep_for(std::chrono::microseconds(200));
        --working;
        rank.world.barrier();
      }
    });
  });
  EXPECT_EQ(overlaps, 0);
}

TEST(Timing, TimeWithoutTheCoreIsLostAndIsNotComputeTime) {
  StepTimes times;
  spawn(1, {}, [&](const Rank& rank) {
    times = time_steps(rank, {Timing::wall, 2}, {},
                       [] { std::this_thread::sleep_for(std::chrono::milliseconds(20)); });
  });
  EXPECT_GE(times.seconds, 0.04);
  EXPECT_NEAR(times.lost_seconds + times.compute_seconds, times.seconds, 0.5 * times.seconds);
  EXPECT_GT(times.lost_seconds, times.compute_seconds);
}

/// A device whose clock advances only by what the methods add to it.
class ScriptedDevice final : public Device {
 public:
  c10::Device torch() const override { return c10::kCPU; }

  std::unique_ptr<Stopwatch> stopwatch(Timing /*timing*/) const override {
    struct Scripted final : Stopwatch {
      const double* now;
      double total = 0;
      explicit Scripted(const double* clock) : now(clock) {}
      void resume() override { total -= *now; }
      void pause() override { total += *now; }
      double seconds() override { return total; }
    };
    return std::make_unique<Scripted>(&now_);
  }

  /// Returns a method whose first run also takes `first` seconds to compile.
  MethodSetUp method(double seconds, double first = 0) {
    return [=, this] {
      return [=, this, extra = first]() mutable { now_ += seconds + std::exchange(extra, 0); };
    };
  }

 private:
  double now_ = 0;
};

TEST(MethodChoice, TakesTheClearlyFastestThatRuns) {
  ScriptedDevice device;
  const MethodSetUp refused = [] { return [] { TORCH_CHECK(false, "no kernel for this"); }; };
  EXPECT_EQ(choose_fastest({device.method(2), device.method(1, /*first=*/100), device.method(3)}, device), 1);
  EXPECT_EQ(choose_fastest({device.method(1), device.method(0.98)}, device), 0);
  EXPECT_EQ(choose_fastest({refused, device.method(5)}, device), 1);
}

}  // namespace
}  // namespace cplab::bench
