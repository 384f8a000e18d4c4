#include "verify/subjects/links.hpp"

#include <algorithm>
#include <map>

#include "reports/results.hpp"
#include "support/wording.hpp"
#include "verify/subjects/causes.hpp"

namespace cplab::subjects {
namespace {

constexpr size_t kMostLinks = 3;

/// The `kind` of the cases that go wrong so without an error.
std::string kind_of(const Offer& offer, const TrialSpec& spec, const TrialOutcome& outcome) {
  if (outcome.verdict == Verdict::hang) return "collective_desync";
  if (offer.operation == Operation::step)
    return outcome.flaw == Flaw::nan && outcome.explanation.empty() ? "empty_or_masked_shard" : "";
  const std::map<Flaw, const char*> kinds{{Flaw::shapes, "wrong_tensor_or_axis_sharded"},
                                          {Flaw::tokens, "length_alignment"},
                                          {Flaw::layout, "token_order_layout"},
                                          {Flaw::labels, "label_shift"},
                                          {Flaw::positions, "position_encoding"},
                                          {Flaw::masks, "empty_or_masked_shard"},
                                          {Flaw::metadata, "wrong_tensor_or_axis_sharded"},
                                          {Flaw::backward, "backward_only"},
                                          {Flaw::nan, "lse_merge_numerics"}};
  if (kinds.contains(outcome.flaw)) return kinds.at(outcome.flaw);
  if (outcome.flaw != Flaw::forward) return "";
  if (text_of(outcome.numbers, "diagnosis") == "order") return "token_order_layout";
  if (offer.operation != Operation::attention) return "conv_halo_ssm_state";
  return offer.strategy == "all-to-all" && spec.heads != spec.kv_heads ? "all_to_all_heads"
                                                                       : "attention_semantics_dropped";
}

Json link_to(const Case& item) {
  return {
      {"case", item.id}, {"title", text_of(item.notes, "title")}, {"source", text_of(item.notes, "source")}};
}

}  // namespace

Json matching_cases(const std::vector<Case>& cases, const Offer& offer, const PlannedTrial& trial,
                    const TrialOutcome& outcome) {
  Json links = Json::array();
  for (const std::string& cause : outcome.explanation) {
    for (const std::string_view id : cause_named(cause).cases)
      links.push_back(link_to(*std::ranges::find(cases, id, &Case::id)));
  }
  // A wrong step is linked only to the cases of a cause that predicts it.
  if (offer.operation == Operation::step && outcome.verdict == Verdict::wrong && outcome.flaw != Flaw::nan)
    return links;
  const std::string kind = kind_of(offer, trial.spec, outcome);
  const bool is_misplaced = outcome.flaw == Flaw::shapes || outcome.flaw == Flaw::metadata;
  std::vector<std::pair<int, const Case*>> found;
  for (const Case& item : cases) {
    const bool is_error = item.expected_outcome == Outcome::error;
    const std::string message = is_error ? item.expected_message.value_or("") : "";
    const bool same_error =
        !message.empty() && wording_of(outcome.message).find(wording_of(message)) != std::string::npos;
    const bool same_kind =
        !kind.empty() && text_of(item.notes, "kind") == kind && (!is_error || is_misplaced);
    const Scenario scenario = item.base_scenario();
    const bool same_mask = outcome.verdict == Verdict::crash &&
                           trial.spec.mask_field == MaskField::placeholder && scenario.mask_shape.size() == 1;
    if (!same_error && !same_kind && !same_mask) continue;
    const bool lacks_halo =
        text_of(outcome.numbers, "diagnosis") == "edges" && std::ranges::count(item.faults, "drop-halos") > 0;
    const int nearness =
        3 * int{lacks_halo} + 4 * int{same_error && outcome.message.find(message) != std::string::npos} +
        2 * int{std::ranges::count(trial.cases, item.id) > 0} + int{scenario.packed == trial.spec.packed};
    found.emplace_back(-nearness, &item);
  }
  std::ranges::stable_sort(found, {}, &std::pair<int, const Case*>::first);
  found.resize(std::min(found.size(), kMostLinks));
  for (const auto& [distance, item] : found) links.push_back(link_to(*item));
  return links;
}

}  // namespace cplab::subjects
