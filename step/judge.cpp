#include "step/judge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "runtime/parallel.hpp"
#include "step/random.hpp"
#include "step/reference/run.hpp"

namespace cplab {
namespace {

/// The tensors whose names end in `suffix`, put together as [token id, ...].
NamedTensors assemble(const std::vector<Observation>& ranks, std::string_view suffix, int64_t tokens) {
  NamedTensors whole;
  for (const Observation& rank : ranks) {
    for (const auto& [name, values, token_ids] : rank.fragments) {
      if (!name.ends_with(suffix)) continue;
      std::vector<int64_t> sizes = values.sizes().vec();
      sizes.front() = tokens;
      if (!whole.contains(name)) whole[name] = at::zeros(sizes, values.options());
      whole[name].index_copy_(0, token_ids, values);
    }
  }
  return whole;
}

/// Routing is right if the chosen experts' probabilities are the largest ones, as nearly as probabilities are
/// known. So a near-tie may fall either way.
void add_routing(TensorCheck& check, const Fragment& choices, int rank, const at::Tensor& probabilities) {
  const at::Tensor chosen = probabilities.index_select(0, choices.token_ids).gather(1, choices.values);
  check.add({choices.name, std::get<0>(chosen.sort(1, /*descending=*/true)), choices.token_ids}, rank,
            std::get<0>(probabilities.topk(chosen.size(1), 1)));
}

bool is_nan(const TensorCheck& check) {
  return std::isnan(check.max_error);
}

}  // namespace

const TensorCheck* Judgement::first_failure() const {
  const auto found = std::ranges::find(checks, false, &TensorCheck::passed);
  return found == checks.end() ? nullptr : &*found;
}

bool Judgement::has_nan() const {
  return std::ranges::any_of(checks, is_nan);
}

std::string Judgement::describe() const {
  if (broken_invariant) return broken_invariant->message;
  if (has_nan()) return std::ranges::find_if(checks, is_nan)->describe();
  if (const TensorCheck* failure = first_failure()) return failure->describe();
  const TensorCheck& closest = worst(checks);
  return fmt::format("{} match the float64 reference; {} uses {:.0f}% of its tolerance",
                     counted(std::ssize(checks), "tensor"), closest.name, 100 * closest.share_of_tolerance());
}

void Judge::compute_expectations(const NamedTensors& choices) {
  const auto& [scenario, dataset, parameters] = *job_;
  const NamedTensors exact =
      reference::run(scenario, dataset, parameters, at::device(device_->torch()).dtype(at::kDouble), choices);
  const NamedTensors plain =
      reference::run(scenario, dataset, parameters,
                     at::device(device_->torch()).dtype(scalar_type(scenario.dtype)), choices);
  for (const auto& [name, value] : exact)
    expected_[name] = expectation(value, plain.at(name), scenario.dtype);
}

Judgement Judge::operator()(const std::vector<Observation>& ranks) {
  const Scenario& scenario = job_->scenario;
  const Dataset& dataset = job_->dataset;
  const auto threads = ThreadCount::for_sequences_of(std::ranges::max(scenario.lengths));
  Judgement judgement{.broken_invariant = broken_invariant(scenario, dataset.tokens(), ranks)};
  if (judgement.broken_invariant) return judgement;

  const NamedTensors choices = assemble(ranks, ".experts", dataset.tokens());
  if (expected_.empty() || !choices.empty()) compute_expectations(choices);

  for (const Observation& rank : ranks) {
    for (const Fragment& fragment : rank.fragments) {
      const auto& [reference, tolerance] = expected_.at(fragment.name);
      auto check = std::ranges::find(judgement.checks, fragment.name, &TensorCheck::name);
      if (check == judgement.checks.end())
        check = judgement.checks.insert(check, {fragment.name, reference.numel(), tolerance});
      if (choices.contains(fragment.name)) {
        add_routing(*check, fragment, rank.rank, reference);
      } else {
        check->add(fragment, rank.rank, reference);
      }
    }
  }
  std::ranges::stable_sort(judgement.checks, is_judged_before, &TensorCheck::name);

  std::vector<std::string> missing;
  for (const auto& entry : expected_) {
    const auto check = std::ranges::find(judgement.checks, entry.first, &TensorCheck::name);
    if (check == judgement.checks.end() || (is_by_token(entry.first) && check->rows_seen < dataset.tokens()))
      missing.push_back(entry.first);
  }
  if (!missing.empty()) {
    const std::string name = std::ranges::min(missing, is_judged_before);
    const std::string message =
        fmt::format("{} was not computed{}", name, is_by_token(name) ? " for every token" : "");
    return {.broken_invariant = BrokenInvariant{.message = message, .tensor = name}};
  }

  if (scenario.task != Task::predict) return judgement;
  const at::Tensor tested = assemble(ranks, "log_probs", dataset.tokens()).at("log_probs").to(at::kDouble);
  for (const Document& document : dataset.documents()) {
    const auto sum = [&](const at::Tensor& all) { return narrow(all, 0, document.ids).sum().item<double>(); };
    judgement.scores.push_back(
        {document.name, document.ids.count, sum(tested), sum(expected_.at("log_probs").reference)});
  }
  return judgement;
}

}  // namespace cplab
