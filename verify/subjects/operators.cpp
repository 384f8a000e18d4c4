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

std::string input_name(int rank) {
  return fmt::format("input-{}.safetensors", rank);
}

/// Has every rank run the operator on its input file. `timing` holds the members that ask for a timed step,
/// which doubles the time allowed.
std::vector<Answer> ask_for_step(const Trial& trial, const Json& timing) {
  const TrialSpec& spec = trial.spec;
  const bool attends = trial.offer.operation == Operation::attention;
  std::vector<Json> requests;
  for (int rank = 0; rank < spec.cp; ++rank) {
    Json& request = requests.emplace_back(trial.request(rank, input_name(rank)));
    request["packed"] = spec.packed;
    if (attends) request["mask"] = name_of(spec.mask.kind);
    if (attends && spec.mask.kind == MaskKind::window) request["window"] = spec.mask.window;
    if (trial.copies > 1) request["copies"] = trial.copies;
    request.update(timing);
  }
  return trial.subject.ask(fmt::format("{} at CP {}", trial.offer.name, spec.cp), requests,
                           trial.timeout_seconds * (timing.empty() ? 1 : 2));
}

class OperatorRun {
 public:
  explicit OperatorRun(const Trial& trial)
      : trial_(&trial),
        problem_(trial.offer.operation, trial.spec.one_of(trial.copies, trial.offer.operation), trial.seed),
        packing_(trial.spec.packing(trial.offer)),
        documents_(diff::documents_of(packing_)),
        placement_(diff::place(trial.spec.scheme(trial.offer), trial.spec.cp, documents_)) {
    for (int rank = 0; rank < trial.spec.cp; ++rank)
      dumps::write_safetensors(trial.subject.workspace().file(input_name(rank)), inputs_of(rank));
  }

  TrialOutcome judge() const {
    std::vector<TensorMap> ranks;
    for (int rank = 0; rank < trial_->spec.cp; ++rank) ranks.push_back(trial_->output_of(rank));
    std::vector<TrialOutcome> outcomes;
    for (const OperatorProblem::Result& result : problem_.results(trial_->reference_device)) {
      TrialOutcome& outcome = outcomes.emplace_back(judge(result, returned(result, result.name, ranks)));
      if (trial_->copies == 1 || outcome.verdict != Verdict::pass) continue;
      // Every copy of a value is within the tolerance if the largest and the smallest are.
      const TrialOutcome least = judge(result, returned(result, "least." + result.name, ranks));
      if (least.verdict != Verdict::pass || least.numbers.at("max_error") > outcome.numbers.at("max_error"))
        outcome = least;
    }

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
  bool has_tokens_first() const { return has_heads(trial_->offer.operation); }
  int64_t rows() const { return trial_->spec.packed ? 1 : packing_.documents(); }

  /// Returns the rank's shard of `whole`, [tokens, ...], with `fill` at padding. It is [rows, slots, ...]
  /// for an operator with heads, and [rows, channels, slots] for the others.
  at::Tensor shard_of(const at::Tensor& whole, int rank, int fill) const {
    const at::Tensor tokens = index_tensor(placement_.tokens[rank]);
    const at::Tensor own = whole.index_select(0, tokens.clamp_min(0))
                               .index_put_({tokens < 0}, at::scalar_tensor(fill, whole.options()));
    const at::Tensor batch = own.unflatten(0, {rows(), -1});
    return has_tokens_first() ? batch : batch.transpose(1, 2);
  }

  TensorMap inputs_of(int rank) const {
    TensorMap tensors = boundaries_of(packing_);
    for (const auto& [name, value, is_weight] : problem_.inputs)
      tensors[name] = is_weight ? value : shard_of(value, rank, kPaddingValue);
    if (trial_->spec.backward) tensors["grad_output"] = shard_of(problem_.grad_output, rank, 0);
    return tensors;
  }

  /// Returns each rank's part of a result, which it wrote under `key`. A part is a float64 matrix, which is
  /// [slots, features] unless it belongs to a weight. Throws Failed if a rank left it out or gave it the
  /// wrong shape.
  Tensors returned(const OperatorProblem::Result& result, const std::string& key,
                   const std::vector<TensorMap>& ranks) const {
    const at::Tensor& like = result.expected.reference;
    const std::vector<int64_t> shape = (result.is_weight ? like : shard_of(like, 0, 0)).sizes().vec();
    Tensors parts;
    for (int rank = 0; rank < std::ssize(ranks); ++rank) {
      const auto found = ranks[rank].find(key);
      if (found == ranks[rank].end() || found->second.sizes() != at::IntArrayRef(shape)) {
        const std::string problem = found == ranks[rank].end()
                                        ? "has no " + key
                                        : fmt::format("has {} as {}, and should have it as {}", result.name,
                                                      found->second.sizes().vec(), shape);
        throw Failed({.verdict = Verdict::wrong,
                      .message = fmt::format("rank {} {}", rank, problem),
                      .flaw = Flaw::shapes,
                      .rank = rank,
                      .tensor = result.name});
      }
      const at::Tensor part = found->second.to(at::kDouble);
      parts.push_back(result.is_weight
                          ? diff::as_rows(part, 0)
                          : (has_tokens_first() ? part.flatten(2) : part.transpose(1, 2)).flatten(0, 1));
    }
    return parts;
  }

  TrialOutcome judge(const OperatorProblem::Result& result, const Tensors& parts) const {
    const auto& [reference, tolerance] = result.expected;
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
  ask_for_step(trial, Json::object());
  return run.judge();
}

TrialOutcome time_operator(const Trial& trial) {
  const Json timing{
      {"repeat", 1}, {"again", true}, {"cache", trial.subject.options().flushes_cache ? "cold" : "warm"}};
  TrialOutcome outcome;
  for (const Answer& answer : ask_for_step(trial, timing)) {
    if (answer.seconds.empty()) throw Failed({Verdict::unsupported, "it does not time its steps"});
    if (answer.seconds.size() > 1)
      throw Failed({Verdict::garbled, fmt::format("it gave {} times for 1 step", answer.seconds.size())});
    outcome.seconds.push_back(answer.seconds.front());
    for (const double queued : answer.queued_seconds)
      outcome.queued_seconds = std::max(outcome.queued_seconds, queued);
  }
  return outcome;
}

}  // namespace cplab::subjects
