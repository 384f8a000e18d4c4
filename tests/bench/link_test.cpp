#include "bench/link.hpp"

#include "tests/helpers.hpp"

namespace cplab::bench {
namespace {

TEST(Link, TellsBitsFromBytes) {
  for (const char* text :
       {"50GB/s,5us", "400Gbps,0.005ms", "400Gb/s, 5000ns", "400 Gbit/s,5µs", "5e10,5e-6"}) {
    EXPECT_DOUBLE_EQ(parse_link(text).bytes_per_second, 5e10) << text;
    EXPECT_DOUBLE_EQ(parse_link(text).latency_seconds, 5e-6) << text;
  }
  EXPECT_EQ(parse_link("1GiB/s,0").bytes_per_second, 1 << 30);
  for (const char* bad : {"", "50GB/s", "50,5", "0GB/s,1us", "50GB/s,-1us", "5us,50GB/s", "nan,1us"})
    EXPECT_THAT(refusal([&] { parse_link(bad); }), HasSubstr("--link cannot be")) << bad;
}

/// The end of a step of 10 s, with `calls`, over a link that moves a byte in a second.
double modelled(const std::vector<Timeline::Call>& calls, double latency = 0, double compute_seconds = 10) {
  return over_link({.end = 10, .calls = calls}, compute_seconds, {1, latency}).end;
}

Timeline::Call call(int64_t bytes, double started, double awaited, int64_t hops = 1) {
  return {"send", bytes, hops, {.started = started, .awaited = awaited, .finished = awaited}};
}

TEST(Link, ARankWaitsOnlyForWhatItsComputingDoesNotHide) {
  EXPECT_EQ(modelled({call(3, 2, 2)}), 13);
  EXPECT_EQ(modelled({call(3, 2, 4)}), 11);
  EXPECT_EQ(modelled({call(3, 2, 6)}), 10);
  EXPECT_EQ(modelled({call(3, 2, 6)}, 0, /*compute_seconds=*/5), 6);
}

TEST(Link, CallsTakeTurnsAndEachHopAddsItsLatency) {
  EXPECT_EQ(modelled({call(3, 2, 6), call(3, 3, 7)}), 11);
  EXPECT_EQ(modelled({call(0, 2, 2, /*hops=*/7)}, 0.5), 13.5);
}

}  // namespace
}  // namespace cplab::bench
