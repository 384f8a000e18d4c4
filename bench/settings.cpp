#include "bench/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/error.hpp"
#include "support/limits.hpp"

namespace cplab::bench {
namespace {

using enum Setting::Kind;

/// A value given twice counts once.
template <class Value>
void add_once(std::vector<Value>& values, Value value) {
  if (std::ranges::find(values, value) == values.end()) values.push_back(value);
}

template <class Enum>
std::vector<Enum> names_in(const Given& given) {
  std::vector<Enum> values;
  for (const std::string_view name : split(given.text, ','))
    add_once(values, parse_name<Enum>(given.field, name));
  return values;
}

template <class Enum>
std::string choices(std::string_view usual) {
  return fmt::format("{} (default: {})", fmt::join(names_of(Enum{}), ", "), usual);
}

template <class Enum>
Setting named_axis(std::string_view key, std::vector<Enum> Sweep::* member, std::string_view usual) {
  return {key, axis, "NAME,...", choices<Enum>(usual),
          [member](Sweep& sweep, const Given& given) { sweep.*member = names_in<Enum>(given); }};
}

template <class Number>
Setting numeric_axis(std::string_view key, std::vector<Number> Sweep::* member, int64_t most,
                     std::string_view help) {
  return {key, axis, "N,...", fmt::format("{} (default: {})", help, fmt::join(Sweep().*member, ",")),
          [=](Sweep& sweep, const Given& given) {
            (sweep.*member).clear();
            for (const int64_t value : parse_sizes(given.field, given.text))
              add_once(sweep.*member, static_cast<Number>(check_range(given.field, value, 1, most)));
          }};
}

template <class Value>
Value& member_of(Sweep& sweep, Value Sweep::* member) {
  return sweep.*member;
}

template <class Value>
Value& member_of(Sweep& sweep, Value Shape::* member) {
  return sweep.shape.*member;
}

/// `member` is an integer of the sweep or its shape, or an optional one.
template <class Member>
Setting number(std::string_view key, Setting::Kind kind, Member member, int64_t most, std::string help) {
  return {key, kind, "N", std::move(help), [=](Sweep& sweep, const Given& given) {
            member_of(sweep, member) = check_range(given.field, parse_size(given.field, given.text), 1, most);
          }};
}

template <class Enum>
Setting choice(std::string_view key, Enum Shape::* member) {
  return {key, shape, "NAME", choices<Enum>(name_of(Shape().*member)),
          [member](Sweep& sweep, const Given& given) {
            sweep.shape.*member = parse_name<Enum>(given.field, given.text);
          }};
}

void set_strategies(Sweep& sweep, const Given& given) {
  sweep.all_strategies = folded(given.text) == "all";
  if (!sweep.all_strategies) sweep.strategies = names_in<Strategy>(given);
}

void set_doc_lengths(Sweep& sweep, const Given& given) {
  sweep.shape.doc_lengths = parse_sizes(given.field, given.text);
  validate_lengths(given.field, sweep.shape.doc_lengths, /*packed=*/true);
}

void set_documents(Sweep& sweep, const Given& given) {
  sweep.documents.emplace(given.field, given.text, given.folder);
}

void set_mask(Sweep& sweep, const Given& given) {
  sweep.shape.mask.kind = parse_name<MaskKind>(given.field, given.text);
}

void set_window(Sweep& sweep, const Given& given) {
  sweep.shape.mask.window =
      check_range(given.field, parse_size(given.field, given.text), 1, limits::kSequenceTokens);
}

/// Pairs of keys that say the same thing in two ways.
const std::vector<std::pair<std::string_view, std::string_view>>& rivals() {
  static const std::vector<std::pair<std::string_view, std::string_view>> pairs{
      {"doc_lengths", "seq_len"}, {"doc_lengths", "documents"}, {"preset", "heads"}, {"preset", "kv_heads"},
      {"preset", "head_dim"},     {"preset", "channels"},       {"preset", "groups"}};
  return pairs;
}

}  // namespace

std::string Setting::flag() const {
  return "--" + folded(key);
}

const std::vector<Setting>& all_settings() {
  constexpr int64_t kWidth = limits::kWidth;
  static const std::vector<Setting> settings{
      number("rounds", run, &Sweep::rounds, 10'000, "Samples of each row in each process (default: 9)"),
      number(
          "processes", run, &Sweep::processes, 100,
          "Measure the sweep in this many fresh processes, one after another; compare wants 5 (default: 1)"),
      number("memory_limit", run, &Sweep::memory_limit, INT64_MAX,
             "Bytes for each rank, such as 80g; a row past it is over_budget"),

      named_axis("preset", &Sweep::presets, "none"),
      named_axis("op", &Sweep::ops, "the preset's layers, or else shard, attention and Hyena's three"),
      {"strategy", axis, "NAME,...", choices<Strategy>("each operation's first") + ", or all",
       set_strategies},
      named_axis("kernel", &Sweep::kernels, "tuned"),
      numeric_axis("cp", &Sweep::cps, limits::kThreadRanks, "CP sizes; 1..64 doubles"),
      numeric_axis("seq_len", &Sweep::seq_lens, limits::kSequenceTokens,
                   "Lengths, such as 3000,8k or 4k..1m"),
      named_axis("pass", &Sweep::passes, "fwd"),
      named_axis("dtype", &Sweep::dtypes, "float32"),

      number("tp", shape, &Sweep::tp, limits::kThreadRanks,
             "Divides a preset's shapes, and puts CP peers this many processes apart (default: 1)"),
      number("batch", shape, &Shape::batch, limits::kSamples, "Sequences or packs at once (default: 1)"),
      {"documents", shape, "FILE|NAME:MEAN",
       fmt::format("Make each length a pack of documents, from a file of lengths or a distribution: {}",
                   fmt::join(names_of(Distribution{}), ", ")),
       set_documents},
      {"doc_lengths", shape, "N,...", "The documents of one pack, in place of --seq-len", set_doc_lengths},
      choice("layout", &Shape::layout),
      number("heads", shape, &Shape::heads, kWidth, "Of attention, merge and mamba2 (default: 2)"),
      number("kv_heads", shape, &Shape::kv_heads, kWidth, "Of attention (default: --heads)"),
      number("head_dim", shape, &Shape::head_dim, kWidth, "Values in a head (default: 128)"),
      {"mask", shape, "NAME", choices<MaskKind>("causal"), set_mask},
      {"window", shape, "N", "Keys that a query sees, its own among them", set_window},
      choice("attention_kernel", &Shape::attention_kernel),
      number("inner_cp", shape, &Shape::inner_cp, limits::kThreadRanks,
             "Ranks in each all-to-all of hierarchical (default: near the root of CP)"),
      number("channels", shape, &Shape::channels, kWidth, "Of shard and Hyena (default: 256)"),
      number("groups", shape, &Shape::groups, kWidth,
             "Hyena's filter groups (default: Evo2's ratio), or mamba2's (default: --heads)"),
      number("state_size", shape, &Shape::state_size, kWidth, "Of mamba2 (default: 16)"),
      choice("model", &Shape::model)};
  return settings;
}

Settings overlay(Settings base, const Settings& over) {
  for (const auto& [one, other] : rivals()) {
    if (over.contains(one)) base.erase(std::string(other));
    // One size is no stand-in for a whole preset, so that stays to be refused.
    if (over.contains(other) && one != "preset") base.erase(std::string(one));
  }
  if (over.contains("mask") != over.contains("window")) base.erase(over.contains("mask") ? "window" : "mask");
  for (const auto& [key, given] : over) base.insert_or_assign(key, given);
  return base;
}

Sweep sweep_of(const Settings& settings) {
  for (const auto& [one, other] : rivals()) {
    if (!settings.contains(one) || !settings.contains(other)) continue;
    throw InputError(
        fmt::format("{} excludes {}.", settings.find(one)->second.field, settings.find(other)->second.field),
        "The first sets what the second does: leave one of them out.");
  }
  Sweep sweep;
  for (const Setting& setting : all_settings()) {
    if (const auto given = settings.find(setting.key); given != settings.end())
      setting.apply(sweep, given->second);
  }
  Mask& mask = sweep.shape.mask;
  mask = make_mask(settings.contains("mask") ? std::optional(mask.kind) : std::nullopt,
                   settings.contains("window") ? std::optional(mask.window) : std::nullopt, "--");
  return sweep;
}

}  // namespace cplab::bench
