#include "diagnose/launch/launch.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace cplab::preflight {
namespace {

/// Small enough that no product of a rule overflows.
int64_t largest(Key key) {
  return key <= Key::devices ? int64_t{1} << (key >= Key::world_size ? 20 : 12) : int64_t{1} << 30;
}

}  // namespace

bool Launch::runs(std::string_view program) const {
  return std::ranges::any_of(settings_->programs,
                             [&](const std::string& name) { return name.starts_with(program); });
}

bool Launch::is_complete() const {
  const bool has_base_file = is(Framework::nemo) || is(Framework::bridge) || is(Framework::unknown);
  return settings_->hiding.empty() && (settings_->has_config || !has_base_file);
}

std::string Launch::name(Key key) const {
  const Value* value = settings_->find(key);
  return value != nullptr ? value->spelling : name_of(key);
}

bool Launch::has(Key key) const {
  const Value* value = settings_->find(key);
  return value != nullptr && folded(value->word.text) != "null" && folded(value->word.text) != "none";
}

const Value& Launch::known(Key key) const {
  const Value* value = settings_->find(key);
  if (value == nullptr) {
    const bool is_of_model = key >= Key::layers && key <= Key::model_size;
    throw Unknown(fmt::format("{} is not given", name_of(key)),
                  is_of_model ? "Add the model's own configuration, such as its config.json, with --config."
                              : "Add it to the command, or give the job's configuration with --config.");
  }
  if (const std::vector<std::string>& missing = value->word.unresolved; !missing.empty()) {
    throw Unknown(fmt::format("{} is {}, which has no value here", value->spelling, quote(value->word.text)),
                  fmt::format("Give it with --var {}=VALUE.", printable_line(missing.front())));
  }
  return *value;
}

int64_t Launch::number(Key key) const {
  const Value& value = known(key);
  const int64_t number = value.number().value_or(0);
  if (number >= 1 && number <= largest(key)) return number;
  throw Unknown(fmt::format("{} is {}, and not a size", value.spelling, quote(value.word.text)),
                key == Key::devices || key == Key::nodes ? "Give the number of ranks with --world-size."
                                                         : "Give it a whole number from 1 up.");
}

std::vector<std::string> Launch::list(Key key) const {
  std::string text = known(key).word.text;
  std::erase_if(text, [](char c) { return std::string_view("[]()'\"").find(c) != std::string_view::npos; });
  std::vector<std::string> items;
  for (const std::string_view item : split(text, ',')) items.push_back(folded(item));
  return items;
}

int64_t Launch::size(Key key) const {
  if (has(key) || settings_->hiding.empty()) return has(key) || !is_complete() ? number(key) : 1;
  throw Unknown(fmt::format("{} is not given, and ${} may hold it", name_of(key), *settings_->hiding.begin()),
                fmt::format("Give that with --var {}=VALUE, even if it is empty.",
                            printable_line(*settings_->hiding.begin())));
}

int64_t Launch::world() const {
  const Value* whole = settings_->find(Key::world_size);
  const Value* devices = settings_->find(Key::devices);
  // These start their own ranks, so Slurm's count of tasks says nothing.
  if (is(Framework::verl) || runs("deepspeed") || runs("accelerate")) {
    if (whole != nullptr && whole->precedence < 0) whole = nullptr;
    if (devices != nullptr && devices->precedence < 0) devices = nullptr;
  }
  if (whole != nullptr && (devices == nullptr || whole->precedence >= devices->precedence))
    return number(Key::world_size);
  if (devices != nullptr) {
    // torchrun is on one node unless it is told otherwise, whatever Slurm has allocated.
    const bool is_alone = devices->precedence > 0 && !runs("srun") &&
                          (!has(Key::nodes) || settings_->find(Key::nodes)->precedence < 0);
    const bool has_nodes = !is_alone && (has(Key::nodes) || !is_complete());
    return number(Key::devices) * (has_nodes ? number(Key::nodes) : 1);
  }
  if (is(Framework::evo2) && !has(Key::nodes)) return tp() * pp() * cp();
  throw Unknown("the number of ranks is not given", "Give it with --world-size.");
}

int64_t Launch::dp() const {
  const int64_t replica = tp() * pp() * cp() * number_or(Key::ulysses, 1);
  if (world() % replica != 0)
    throw Unknown("the number of ranks is not a multiple of the ranks in one model replica",
                  "Fix that first.");
  return world() / replica;
}

bool Launch::has_sequence_parallelism() const {
  const bool is_usual = is(Framework::evo2) || (is(Framework::verl) && !has(Key::sequence_parallel));
  return (is_usual ? !is_on(Key::no_sequence_parallel) : is_on(Key::sequence_parallel)) && tp() > 1;
}

bool Launch::is_packed() const {
  const bool has_pack_size = folded(name(Key::seq_length)).ends_with("packed-sequence-size") &&
                             settings_->number(Key::seq_length) > 0;
  return is_on(Key::packed) || has_pack_size;
}

int64_t Launch::fp8_multiple() const {
  if (!is(Framework::evo2)) return is_on(Key::fp8) ? 16 : 1;
  return is_on(Key::full_fp8) || (is_on(Key::fp8) && tp() > 1) ? 8 : 1;
}

int64_t Launch::length_multiple() const {
  return cp() * std::lcm(std::lcm(cp() > 1 ? 2 : 1, has_sequence_parallelism() ? tp() : 1), fp8_multiple());
}

std::string Launch::describe_length_rule() const {
  std::vector<std::string> others;
  if (has_sequence_parallelism()) others.push_back(fmt::format("sequence parallelism over TP {}", tp()));
  if (fp8_multiple() > 1) others.emplace_back("FP8");
  return fmt::format("CP {}{}{}", cp(), others.empty() ? "" : " with ", fmt::join(others, " and "));
}

}  // namespace cplab::preflight
