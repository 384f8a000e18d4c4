#include "bench/link.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "support/error.hpp"
#include "support/text.hpp"

namespace cplab::bench {
namespace {

using Units = std::map<std::string, double>;

std::optional<double> quantity(std::string_view text, const Units& units) {
  const auto number = number_and_unit(text);
  if (!number || number->first < 0 || !units.contains(number->second)) return std::nullopt;
  return number->first * units.at(number->second);
}

std::optional<double> bandwidth(std::string_view text) {
  // Only the case of the b tells bits from bytes.
  const double bytes = text.ends_with("b/s") ? 0.125 : 1;
  Units units{{"", 1}, {"b/s", bytes}};
  double decimal = 1;
  double binary = 1;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    decimal *= 1000;
    binary *= 1024;
    units.insert({{prefix, binary},
                  {prefix + "ib/s", binary * bytes},
                  {prefix + "b/s", decimal * bytes},
                  {prefix + "bit/s", decimal / 8},
                  {prefix + "bps", text.ends_with("Bps") ? decimal : decimal / 8}});
  }
  return quantity(text, units);
}

struct Moment {
  double time;
  size_t call;
  bool is_wait;
};

}  // namespace

Link parse_link(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ',');
  if (parts.size() == 2) {
    const auto speed = bandwidth(parts[0]);
    const auto latency =
        quantity(parts[1], {{"", 1}, {"s", 1}, {"ms", 1e-3}, {"us", 1e-6}, {"µs", 1e-6}, {"ns", 1e-9}});
    // Bare numbers are bytes and seconds, so "50,5" has surely lost its units.
    if (speed && latency && *speed >= 1e4 && *speed <= 1e18 && *latency < 1) return {*speed, *latency};
  }
  throw InputError(fmt::format("--link cannot be {}.", quote(text)),
                   "Give a bandwidth and a latency below a second, as in 50GB/s,5us or 400Gbps,2us.");
}

Timeline over_link(const Timeline& measured, double compute_seconds, const Link& link) {
  std::vector<Moment> moments;
  for (size_t i = 0; i < measured.calls.size(); ++i) {
    moments.push_back({measured.calls[i].times.started, i, false});
    moments.push_back({measured.calls[i].times.awaited, i, true});
  }
  std::ranges::stable_sort(moments, {}, &Moment::time);

  const double stretch = compute_seconds / (measured.end - measured.begin - measured.waiting());
  Timeline modelled{.rank = measured.rank, .calls = measured.calls};
  double& now = modelled.end;
  double computing_since = measured.begin;
  double link_free = 0;
  for (const auto& [time, index, is_wait] : moments) {
    now += stretch * (time - computing_since);
    Timeline::Call& call = modelled.calls[index];
    if (is_wait) {
      call.times.awaited = now;
      now = call.times.finished = std::max(now, call.times.finished);
      computing_since = measured.calls[index].times.finished;
    } else {
      link_free = std::max(now, link_free) + static_cast<double>(call.hops) * link.latency_seconds +
                  static_cast<double>(call.bytes) / link.bytes_per_second;
      call.times = {.started = now, .finished = link_free};
      computing_since = time;
    }
  }
  now += stretch * (measured.end - computing_since);
  return modelled;
}

}  // namespace cplab::bench
