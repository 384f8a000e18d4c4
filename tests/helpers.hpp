#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <rapidcheck/gtest.h>

#include <string>
#include <vector>

#include "kernels/tensors.hpp"
#include "runtime/spawn.hpp"
#include "step/scenario_json.hpp"
#include "step/trial.hpp"
#include "support/error.hpp"
#include "support/input_file.hpp"

namespace cplab {

using Ints = std::vector<int64_t>;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// The cases of a golden file, or only those whose `key` is `value`.
inline std::vector<Json> golden(const std::string& file, const std::string& key = "",
                                const std::string& value = "") {
  std::vector<Json> cases;
  const Json all = parse_json(read_text(std::string(CPLAB_SOURCE_DIR) + "/tests/golden/" + file + ".json"));
  for (const Json& item : all.at("cases")) {
    if (key.empty() || item.value(key, "") == value) cases.push_back(item);
  }
  EXPECT_FALSE(cases.empty()) << file << " has no such case";
  return cases;
}

inline Ints values_of(const at::Tensor& tensor) {
  const at::Tensor flat = tensor.to(at::kLong).contiguous();
  return {flat.data_ptr<int64_t>(), flat.data_ptr<int64_t>() + flat.numel()};
}

inline double distance(const at::Tensor& a, const at::Tensor& b) {
  EXPECT_EQ(a.sizes(), b.sizes());
  return magnitude(a.to(at::kDouble) - b.to(at::kDouble));
}

/// Runs `body` on thread ranks, none of which may fail.
inline std::vector<RankOutcome> on_ranks(int count, const std::function<void(const Rank&)>& body,
                                         const SpawnOptions& options = {}) {
  auto outcomes = spawn(count, options, body);
  EXPECT_EQ(root_cause(outcomes).status, RankStatus::ok) << root_cause(outcomes).message;
  return outcomes;
}

/// The message of the InputError that `action` throws.
inline std::string refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(accepted)";
}

inline Scenario scenario_from(const Json& keys) {
  return parse_scenario(Field(keys, "scenario"));
}

inline Trial trial_of(const Json& keys, const Hooks& hooks = {}, const SpawnOptions& options = {}) {
  const Job job(scenario_from(keys));
  Judge judge(job, *options.device);
  return run_trial(job, hooks, options, judge);
}

/// From `low` to `high` inclusive, however far the property has got.
template <class Number>
Number draw(Number low, Number high) {
  return *rc::gen::resize(100, rc::gen::inRange<Number>(low, high + 1));
}

template <class Value>
Value draw_from(const std::vector<Value>& values) {
  return values[draw<size_t>(0, values.size() - 1)];
}

/// One to four documents with at least one token among them: empty, of one token, shorter than CP 8, or odd.
inline Ints draw_awkward_lengths(int64_t longest) {
  Ints lengths(draw<size_t>(1, 4));
  for (int64_t& length : lengths) length = draw<int64_t>(0, draw_from<int64_t>({1, 7, 40, longest, longest}));
  if (std::ranges::max(lengths) == 0) lengths.back() = 1;
  return lengths;
}

}  // namespace cplab
