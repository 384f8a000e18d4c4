#include "verify/diff/conclusion.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "repro/catalogue.hpp"
#include "verify/diff/grouping.hpp"
#include "verify/diff/roles.hpp"

namespace cplab::diff {
namespace {

/// Some results, sorted by their roles.
class Cast {
 public:
  explicit Cast(const Results& results) {
    for (const Json* one : results) by_role_.at(static_cast<size_t>(role_of(*one))).push_back(one);
  }

  const Results& operator[](Role role) const { return by_role_.at(static_cast<size_t>(role)); }

  bool all_match(Role role) const { return std::ranges::all_of((*this)[role], is_match); }

  static bool is_match(const Json* one) { return one->at("verdict") == "match"; }

 private:
  std::array<Results, 3> by_role_;
};

/// Names some of the tensors of one role, as in "the loss", "all 21 gradients" or "3 of 21 gradients".
std::string phrase_for(const Results& some, Role role, const Cast& all) {
  const auto total = std::ssize(all[role]);
  if (some.size() == 1)
    return role == Role::loss && total == 1 ? "the loss" : quote(text_of(*some.front(), "tensor"));
  const auto is_gradient = [](const Json* one) { return names_gradient(text_of(*one, "tensor")); };
  const char* noun = "losses";
  if (role == Role::gradient)
    noun = std::ranges::all_of(all[role], is_gradient) ? "gradients" : "tensors of parameters";
  if (role == Role::forward)
    noun = all[Role::loss].empty() && all[Role::gradient].empty() ? "tensors" : "tensors of the forward pass";
  if (std::ssize(some) < total)
    return fmt::format("{} of {} {}", with_commas(std::ssize(some)), with_commas(total), noun);
  return total == 2 ? fmt::format("both {}", noun) : fmt::format("all {} {}", with_commas(total), noun);
}

std::string subject_for(const Results& some, const Cast& all) {
  const Cast own(some);
  std::vector<std::string> parts;
  for (const Role role : {Role::forward, Role::loss, Role::gradient}) {
    if (!own[role].empty()) parts.push_back(phrase_for(own[role], role, all));
  }
  if (parts.size() == 1) return parts.front();
  return fmt::format("{} and {}", fmt::join(parts.begin(), parts.end() - 1, ", "), parts.back());
}

std::string sentence(std::string clause) {
  clause.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(clause.front())));
  return clause + '.';
}

std::string clause_for(const LikeTensors& group, const Cast& all) {
  const SymptomFacts& facts = facts_of(group.symptom);
  return subject_for(group.members, all) + ' ' +
         fmt::format(fmt::runtime(group.members.size() == 1 ? facts.singular : facts.plural), group.detail);
}

/// Says which roles are wholly right, as in ", while the loss matches".
std::string contrast_in(const Cast& all) {
  Results right;
  for (const Role role : {Role::forward, Role::loss, Role::gradient}) {
    if (all.all_match(role)) right.insert(right.end(), all[role].begin(), all[role].end());
  }
  return right.empty()
             ? ""
             : fmt::format(", while {} {}", subject_for(right, all), right.size() == 1 ? "matches" : "match");
}

/// A gradient that one run lacks and the other has as zeros matches whatever else is wrong.
bool has_telling_match(const Results& gradients) {
  return std::ranges::any_of(
      gradients, [](const Json* one) { return Cast::is_match(one) && !one->contains("missing"); });
}

std::optional<Context> context_of(const std::vector<LikeTensors>& groups, const Cast& all) {
  const LikeTensors& first = groups.front();
  const Cast own(first.members);
  const bool is_vague = first.symptom == Symptom::factor || first.symptom == Symptom::ranks_differ ||
                        first.symptom == Symptom::unknown;
  if (own[Role::loss].size() == first.members.size()) {
    if (first.symptom == Symptom::unreduced) return Context::loss_unreduced;
    const bool is_scaled =
        is_vague || first.symptom == Symptom::times_cp || first.symptom == Symptom::over_cp;
    if (is_scaled && !all[Role::gradient].empty() && all.all_match(Role::gradient))
      return Context::loss_alone;
    if (is_vague) return Context::loss_first;
  }
  if (first.symptom != Symptom::unknown || role_of(earliest_of(first)) != Role::gradient) return std::nullopt;
  return has_telling_match(all[Role::gradient]) ? Context::some_gradients : Context::every_gradient;
}

/// A fault in a tensor with tokens spoils whatever is computed from it. A fault in the loss or in the
/// weights' gradients has no such excuse for other mismatches that are not understood.
bool leaves_mismatches_open(const std::vector<LikeTensors>& groups) {
  return earliest_of(groups.front()).at("seq_dim").is_null() &&
         std::ranges::any_of(groups.begin() + 1, groups.end(), [](const LikeTensors& other) {
           return !facts_of(other.symptom).meaning.is_diagnosis && other.symptom != Symptom::rounding;
         });
}

Json cases_named(const Names& ids) {
  Json cases = Json::array();
  if (ids.empty()) return cases;
  for (const Case& item : select_cases({ids.begin(), ids.end()}))
    cases.push_back({{"id", item.id}, {"title", item.notes.at("title")}});
  return cases;
}

Json group_json(const LikeTensors& group, const Cast& all) {
  Json json{{"symptom", facts_of(group.symptom).name},
            {"diagnosis", group.members.front()->at("diagnosis")},
            {"text", sentence(clause_for(group, all))}};
  if (group.factor) json["factor"] = *group.factor;
  for (const Json* one : group.members) json["tensors"].push_back(one->at("tensor"));
  return json;
}

Json all_well(const Results& compared, const Cast& all) {
  Json conclusion{{"certainty", "match"},
                  {"summary", compared.empty() ? "Neither run has any of these tensors."
                                               : sentence(subject_for(compared, all) +
                                                          (compared.size() == 1 ? " matches" : " match"))},
                  {"groups", Json::array()},
                  {"cases", Json::array()}};
  if (all[Role::gradient].empty()) {
    conclusion["next"] =
        "No gradient was compared. Dump the parameters' gradients too, because many CP bugs leave the "
        "forward pass right.";
  }
  return conclusion;
}

}  // namespace

Json conclude(const Results& differences, int cp) {
  Results compared = differences;
  std::erase_if(compared, [](const Json* one) { return text_of(*one, "missing") == "both"; });
  const Cast all(compared);
  const std::vector<LikeTensors> groups = group_mismatches(compared, cp);
  if (groups.empty()) return all_well(compared, all);

  const LikeTensors& first = groups.front();
  const std::optional<Context> context = context_of(groups, all);
  const Meaning& meaning = context ? meaning_in(*context) : facts_of(first.symptom).meaning;
  // The backward pass meets the parameters in reverse, so the last wrong gradient is the nearest to the
  // fault.
  const Json& start = context == Context::some_gradients ? *first.members.back() : earliest_of(first);
  std::string summary = sentence(clause_for(first, all) + contrast_in(all));
  if (groups.size() > 1) {
    const int64_t others =
        std::ranges::count_if(compared, std::not_fn(Cast::is_match)) - std::ssize(first.members);
    summary += others == 1 ? " One more tensor mismatches in another way."
                           : fmt::format(" Another {} tensors mismatch in other ways.", with_commas(others));
  }
  Json conclusion{
      {"certainty", meaning.is_diagnosis && !leaves_mismatches_open(groups) ? "diagnosis" : "lead"},
      {"summary", summary},
      {"cause", meaning.cause},
      {"groups", Json::array()},
      {"cases", cases_named(meaning.cases)},
      {"next", fmt::format(fmt::runtime(meaning.next), quote(text_of(start, "tensor")))}};
  for (const LikeTensors& group : groups) conclusion["groups"].push_back(group_json(group, all));
  return conclusion;
}

}  // namespace cplab::diff
