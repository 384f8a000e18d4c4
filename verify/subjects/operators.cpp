// Runs one trial of a subject's operator. Each rank is given its shards of the inputs, and the results that
// the ranks return are put back in token order and compared with the reference.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "kernels/tensors.hpp"
#include "verify/diff/explain.hpp"
#include "verify/subjects/operator_problem.hpp"
#include "verify/subjects/trial.hpp"

namespace cplab::subjects {
namespace {

using dumps::TensorMap;

/// Padding is filled with this rather than with zeros, so that any of it that leaks shows.
constexpr int kPaddingValue = 3;

class OperatorRun {
 public:
  explicit OperatorRun(const Trial& trial)
      : trial_(&trial),
        problem_(trial.offer.operation, trial.spec, trial.seed),
        packing_(trial.spec.packing(trial.offer)),
        documents_(diff::documents_of(packing_)),
        placement_(diff::place(trial.spec.scheme(trial.offer), trial.spec.cp, documents_)) {
    for (int rank = 0; rank < trial.spec.cp; ++rank)
      dumps::write_safetensors(trial.subject.workspace().file(input_name(rank)), inputs_of(rank));
  }

  std::vector<Answer> ask(int64_t timed_steps) const {
    const TrialSpec& spec = trial_->spec;
    std::vector<Json> requests;
    for (int rank = 0; rank < spec.cp; ++rank) {
      Json& request = requests.emplace_back(trial_->request(rank, input_name(rank)));
      request["packed"] = spec.packed;
      if (attends()) request["mask"] = name_of(spec.mask.kind);
      if (attends() && spec.mask.kind == MaskKind::window) request["window"] = spec.mask.window;
      if (timed_steps > 0) request["repeat"] = timed_steps;
    }
    return trial_->subject.ask(fmt::format("{} at CP {}", trial_->offer.name, spec.cp), requests,
                               trial_->timeout_seconds * static_cast<double>(1 + timed_steps));
  }

  TrialOutcome judge() const {
    std::vector<TensorMap> ranks;
    for (int rank = 0; rank < trial_->spec.cp; ++rank) ranks.push_back(trial_->output_of(rank));
    std::vector<TrialOutcome> outcomes;
    for (const OperatorProblem::Result& result : problem_.results()) outcomes.push_back(judge(result, ranks));

    if (const auto first = std::ranges::find(outcomes, Verdict::wrong, &TrialOutcome::verdict);
        first != outcomes.end()) {
      if (first != outcomes.begin()) {
        std::vector<std::string> right;
        for (const TrialOutcome& one : outcomes) {
          if (one.verdict == Verdict::pass) right.push_back(one.tensor);
        }
        first->message += fmt::format(" Only the backward pass is wrong: {} {}.", fmt::join(right, ", "),
                                      right.size() == 1 ? "matches" : "match");
      }
      throw Failed(*first);
    }
    const auto share = [](const TrialOutcome& one) {
      const double error = one.numbers.at("max_error");
      return error == 0 ? 0 : error / one.numbers.at("tolerance").get<double>();
    };
    TrialOutcome closest = std::ranges::max(outcomes, {}, share);
    closest.message = fmt::format("it matches the float64 reference; {} uses {:.0f}% of its tolerance",
                                  closest.tensor, 100 * share(closest));
    return closest;
  }

 private:
  static std::string input_name(int rank) { return fmt::format("input-{}.safetensors", rank); }

  bool attends() const { return trial_->offer.operation == Operation::attention; }
  int64_t rows() const { return trial_->spec.packed ? 1 : packing_.documents(); }

  /// Returns the rank's shard of `whole`, [tokens, ...], with `fill` at padding. It is [rows, slots, heads,
  /// dim] for attention, and [rows, channels, slots] for a convolution.
  at::Tensor shard_of(const at::Tensor& whole, int rank, int fill) const {
    const at::Tensor tokens = index_tensor(placement_.tokens[rank]);
    const at::Tensor own = whole.index_select(0, tokens.clamp_min(0))
                               .index_put_({tokens < 0}, at::scalar_tensor(fill, whole.options()));
    const at::Tensor batch = own.unflatten(0, {rows(), -1});
    return attends() ? batch : batch.transpose(1, 2);
  }

  TensorMap inputs_of(int rank) const {
    TensorMap tensors = boundaries_of(packing_);
    for (const auto& [name, value, is_weight] : problem_.inputs)
      tensors[name] = is_weight ? value : shard_of(value, rank, kPaddingValue);
    if (trial_->spec.backward) tensors["grad_output"] = shard_of(problem_.grad_output, rank, 0);
    return tensors;
  }

  /// Returns each rank's part of a result, in float64 and as [slots, features] unless it belongs to a weight.
  /// Throws Failed if a rank left it out or gave it the wrong shape.
  Tensors returned(const OperatorProblem::Result& result, const std::vector<TensorMap>& ranks) const {
    const at::Tensor& like = result.expected.reference;
    const std::vector<int64_t> shape = (result.is_weight ? like : shard_of(like, 0, 0)).sizes().vec();
    Tensors parts;
    for (int rank = 0; rank < std::ssize(ranks); ++rank) {
      const auto found = ranks[rank].find(result.name);
      if (found == ranks[rank].end() || found->second.sizes() != at::IntArrayRef(shape)) {
        const std::string problem = found == ranks[rank].end()
                                        ? "has no " + result.name
                                        : fmt::format("has {} as {}, and should have it as {}", result.name,
                                                      found->second.sizes().vec(), shape);
        throw Failed({.verdict = Verdict::wrong,
                      .message = fmt::format("rank {} {}", rank, problem),
                      .flaw = Flaw::shapes,
                      .rank = rank,
                      .tensor = result.name});
      }
      const at::Tensor part = found->second.to(at::kDouble);
      parts.push_back(result.is_weight ? part
                                       : (attends() ? part.flatten(2) : part.transpose(1, 2)).flatten(0, 1));
    }
    return parts;
  }

  TrialOutcome judge(const OperatorProblem::Result& result, const std::vector<TensorMap>& ranks) const {
    const auto& [reference, tolerance] = result.expected;
    const Tensors parts = returned(result, ranks);
    const at::Tensor rows = diff::as_rows(reference, 0);
    diff::Pairing pairing{.reference = rows,
                          .tolerance = at::scalar_tensor(tolerance, at::kDouble).expand_as(rows),
                          .documents = documents_,
                          .tested = at::cat(parts),
                          .scheme = trial_->spec.scheme(trial_->offer),
                          .placement = placement_,
                          .factor_tolerance = tolerance / std::max(magnitude(reference), tolerance)};
    diff::Explanation found =
        result.is_weight ? diff::explain_replicated(pairing, parts, trial_->spec.cp) : diff::explain(pairing);
    // A subject may return a weight's gradient already summed over the ranks, or as each rank's own term. The
    // parts are added up only if they differ: equal parts that add up to the reference are a mean, which is
    // wrong.
    const auto differs = [&](const at::Tensor& part) { return !part.equal(parts.front()); };
    if (result.is_weight && found.pattern && std::ranges::any_of(parts, differs))
      found = diff::explain_replicated(pairing, {at::stack(parts).sum(0)}, trial_->spec.cp);

    TrialOutcome outcome{.tensor = result.name,
                         .numbers = {{"max_error", found.max_error}, {"tolerance", tolerance}}};
    if (found.share_of_tolerance <= 1) return outcome;
    const diff::Pattern& pattern = found.pattern.value();
    outcome.verdict = Verdict::wrong;
    outcome.flaw = pattern.diagnosis == diff::Diagnosis::nan ? Flaw::nan
                   : result.name == "output"                 ? Flaw::forward
                                                             : Flaw::backward;
    outcome.numbers["diagnosis"] = name_of(pattern.diagnosis);
    std::string place;
    if (!result.is_weight) {
      outcome.rank = found.rank;
      outcome.token = found.token;
      outcome.numbers.update({{"wrong_tokens", found.wrong_tokens}, {"profile", found.profile}});
      place = fmt::format(" at {}, from {} on rank {}", counted(found.wrong_tokens, "token"),
                          diff::describe_token(documents_, found.token.value()), found.rank.value());
    }
    const std::string size =
        std::isfinite(found.max_error)
            ? fmt::format(", by up to {:.3g} against a tolerance of {:.3g}", found.max_error, tolerance)
            : "";
    outcome.message = fmt::format("{} is wrong{}{}. {}", result.name, place, size, pattern.text);
    return outcome;
  }

  const Trial* trial_;
  OperatorProblem problem_;
  Packing packing_;
  diff::Documents documents_;
  diff::Placement placement_;
};

}  // namespace

TrialOutcome run_operator(const Trial& trial) {
  const OperatorRun run(trial);
  run.ask(0);
  TrialOutcome outcome = run.judge();
  if (trial.timed_steps == 0) return outcome;
  for (Answer& answer : run.ask(trial.timed_steps)) {
    if (answer.seconds.empty()) throw Failed({Verdict::unsupported, "it does not time its steps"});
    if (std::ssize(answer.seconds) != trial.timed_steps) {
      throw Failed(
          {Verdict::garbled, fmt::format("it gave {} for {}", counted(std::ssize(answer.seconds), "time"),
                                         counted(trial.timed_steps, "step"))});
    }
    outcome.seconds.push_back(std::move(answer.seconds));
  }
  return outcome;
}

}  // namespace cplab::subjects
