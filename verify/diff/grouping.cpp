#include "verify/diff/grouping.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "verify/diff/roles.hpp"

namespace cplab::diff {
namespace {

/// Past this many different factors, the rest make one group.
constexpr int64_t kMostFactors = 3;

bool is_scalar(const Json& difference) {
  return std::ranges::all_of(difference.at("shape"), [](const Json& size) { return size == 1; });
}

/// Whether a tensor's factor is `value`, as closely as its precision can tell.
bool has_factor(const Json& difference, double value) {
  const double slack = std::clamp(difference.at("relative_tolerance").get<double>() / 2, 1e-3, 0.03);
  return std::abs(difference.at("pattern").at("factor").get<double>() / value - 1) <= slack;
}

LikeTensors scale_symptom(const Json& difference, int cp) {
  const std::optional<double> factor = number_of(difference.at("pattern"), "factor");
  if (!factor) return {Symptom::rank_factors};
  if (difference.contains("ranks_differ")) return {Symptom::ranks_differ};
  if (cp > 1 && has_factor(difference, cp)) return {Symptom::times_cp, std::to_string(cp), cp};
  if (cp > 1 && has_factor(difference, 1.0 / cp)) return {Symptom::over_cp, std::to_string(cp), 1.0 / cp};
  return {Symptom::factor, fmt::format("{:.5g} times the reference", *factor), factor};
}

LikeTensors order_symptom(const Json& difference) {
  const Json& pattern = difference.at("pattern");
  if (pattern.contains("shift"))
    return {Symptom::shift, counted(std::abs(pattern.at("shift").get<int64_t>()), "token")};
  if (!pattern.contains("layout")) return {Symptom::order};
  return {Symptom::layout, fmt::format("the {} layout{}", text_of(pattern, "layout"),
                                       pattern.at("whole_pack") == true ? " of the whole pack" : "")};
}

LikeTensors symptom_of(const Json& difference, int cp) {
  using enum Symptom;
  const Json& pattern = difference.at("pattern");
  const std::string diagnosis = text_of(difference, "diagnosis");
  if (difference.at("may_be_rounding") == true) return {rounding};
  if (difference.contains("missing"))
    return {difference.at("missing") == "cp" ? missing_under_cp : missing_in_reference};
  if (diagnosis == "nan") return {pattern.contains("in_reference") ? reference_nan : nan};
  if (diagnosis == "scale") return scale_symptom(difference, cp);
  if (diagnosis == "order") return order_symptom(difference);
  if (diagnosis == "edges") {
    return {pattern.at("side") == "before"      ? before_edges
            : pattern.at("edges") == "document" ? document_edges
                                                : chunk_edges};
  }
  if (pattern.contains("reduce")) return {unreduced, text_of(pattern, "reduce")};
  if (diagnosis == "dropped") return {pattern.contains("tokens") ? dropped_tokens : zeros};
  if (pattern.contains("begins_at")) return {pattern.at("begins_at") == "chunk" ? from_chunk : from_document};
  return {difference.contains("ranks_differ") ? ranks_differ : unknown};
}

/// A lower number is computed earlier in a step, or tells more. An activation's gradient comes before the
/// weights' gradients, which are made from it. A loss that is only unreduced is right, and explains nothing.
int stage_of(const Json& difference, Symptom symptom) {
  if (symptom == Symptom::reference_nan) return 0;
  if (symptom == Symptom::rounding) return 7;
  const Role role = role_of(difference);
  const bool has_tokens = !difference.at("seq_dim").is_null();
  if (role == Role::gradient) return has_tokens ? 3 : 4;
  if (role == Role::loss) return symptom == Symptom::unreduced ? 6 : 2;
  return is_scalar(difference) ? 5 : 1;
}

}  // namespace

Role role_of(const Json& difference) {
  const std::string name = text_of(difference, "tensor");
  if (names_gradient(name) || names_parameter(name)) return Role::gradient;
  return names_loss(name) && is_scalar(difference) ? Role::loss : Role::forward;
}

const Json& earliest_of(const LikeTensors& group) {
  return **std::ranges::min_element(group.members, {},
                                    [&](const Json* one) { return stage_of(*one, group.symptom); });
}

std::vector<LikeTensors> group_mismatches(const Results& differences, int cp) {
  std::vector<LikeTensors> groups;
  for (const Json* one : differences) {
    if (one->at("verdict") == "match") continue;
    LikeTensors own = symptom_of(*one, cp);
    const auto is_like = [&](const LikeTensors& group) {
      if (group.symptom != own.symptom) return false;
      return group.detail == own.detail || (own.symptom == Symptom::factor && own.factor && group.factor &&
                                            has_factor(*one, *group.factor));
    };
    if (own.symptom == Symptom::factor && std::ranges::none_of(groups, is_like) &&
        std::ranges::count(groups, Symptom::factor, &LikeTensors::symptom) >= kMostFactors)
      own = {Symptom::factor, "off by other factors"};
    const auto like = std::ranges::find_if(groups, is_like);
    (like != groups.end() ? *like : groups.emplace_back(std::move(own))).members.push_back(one);
  }
  std::ranges::stable_sort(groups, {}, [](const LikeTensors& group) {
    return std::pair(stage_of(earliest_of(group), group.symptom), group.symptom);
  });
  return groups;
}

}  // namespace cplab::diff
