#include "reports/conditions.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "reports/results.hpp"

namespace cplab {
namespace {

using enum Difference::Kind;

struct Condition {
  Difference::Kind kind;
  const char* what;
  const char* pointer;
};

constexpr auto kConditions = std::to_array<Condition>({
    {hardware, "CPU", "/hardware/cpu"},
    {hardware, "cores", "/hardware/cores"},
    {hardware, "vector instructions", "/hardware/simd"},
    {hardware, "GPU", "/hardware/gpu/name"},
    {setup, "--transport", "/transport"},
    {setup, "--device", "/device"},
    {setup, "--threads-per-rank", "/threads_per_rank"},
    {setup, "processes", "/processes"},
    {setup, "link bandwidth", "/modelled_link/bytes_per_second"},
    {setup, "link latency", "/modelled_link/latency_seconds"},
    {seed, "--seed", "/seed"},
    {other, "--memory-limit", "/memory_limit"},
    {other, "--model", "/subject/model/name"},
    {other, "cplab", "/cplab"},
    {other, "LibTorch", "/libtorch"},
    {other, "CUDA", "/cuda"},
    {other, "NCCL", "/nccl"},
    {other, "compiler", "/compiler"},
});

/// Null where it is absent, as everything is for a side with no results.
Json value_at(const Json& environment, const char* path) {
  const Json::json_pointer pointer(path);
  return environment.contains(pointer) ? environment.at(pointer) : Json();
}

std::string shown(const Json& value) {
  return value.is_null() ? "none" : plain(value);
}

}  // namespace

std::string Difference::describe() const {
  return fmt::format("{} was {} and is {}", what, before, after);
}

std::vector<Difference> differences(const Json& old_environment, const Json& new_environment) {
  std::vector<Difference> found;
  for (const Condition& condition : kConditions) {
    const Json before = value_at(old_environment, condition.pointer);
    const Json after = value_at(new_environment, condition.pointer);
    if (before != after) found.push_back({condition.kind, condition.what, shown(before), shown(after)});
  }
  if (cache_of(old_environment) != cache_of(new_environment))
    found.push_back({cache, "--cache", cache_of(old_environment), cache_of(new_environment)});
  const Json earlier = value_at(old_environment, "/subject/versions");
  const Json later = value_at(new_environment, "/subject/versions");
  for (const auto& [package, version] : later.items()) {
    if (earlier.contains(package) && earlier.at(package) != version)
      found.push_back({other, package, shown(earlier.at(package)), shown(version)});
  }
  return found;
}

std::string setup_of(const Json& environment) {
  std::vector<std::string> parts;
  for (const Condition& condition : kConditions) {
    const Json value = value_at(environment, condition.pointer);
    if (condition.kind == setup && !value.is_null()) parts.push_back(plain(value));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace cplab
