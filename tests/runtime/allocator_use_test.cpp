#include "bench/interleaved_rows.hpp"
#include "tests/bench/rows.hpp"

namespace cplab {
namespace {

/// A CPU that gives a prepared answer each time that it is asked about its allocator.
struct ScriptedAllocator final : Device {
  c10::Device torch() const override { return c10::kCPU; }
  std::optional<AllocatorUse> take_allocator_use() const override { return answers.at(asked++); }

  std::vector<AllocatorUse> answers;
  mutable size_t asked = 0;
};

Json result_of_two_batches(const Device& device) {
  bench::Measurement measurement{.row =
                                     row_of(bench::operators::hyena_short(), bench::Strategy::halo, 1, {8})};
  const bench::BenchOptions options{.spawn_options = {.device = &device}};
  bench::InterleavedRows rows({&measurement}, options);
  EXPECT_TRUE(rows.prepare(0));
  for (int batch = 0; batch < 2; ++batch) rows.run_batch(0, 1);
  return to_json(measurement, {});
}

TEST(AllocatorUse, ARowReportsThePeakAndTheRetriesOfItsOwnTimedSteps) {
  ScriptedAllocator device;
  device.answers = {{9000, 50}, {700, 1}, {9000, 50}, {400, 2}};  // The large ones come before each batch.
  const Json result = result_of_two_batches(device);
  EXPECT_EQ(result.at("reserved_bytes"), 700);
  EXPECT_EQ(result.at("allocator_retries"), 3);
  EXPECT_FALSE(result_of_two_batches(cpu_device()).contains("reserved_bytes"));
}

}  // namespace
}  // namespace cplab
