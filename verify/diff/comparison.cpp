#include "verify/diff/comparison.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <algorithm>

#include "verify/diff/roles.hpp"
#include "verify/diff/run_precision.hpp"

namespace cplab::diff {
namespace {

/// The ranks' values are kept in memory if they have this many elements in all, and are otherwise read again
/// for each pass.
constexpr int64_t kKeptElements = int64_t{1} << 22;

/// Errors this large in norm leave little of the reference.
constexpr double kUnrelatedNorm = 0.5;

/// A second fault keeps the shards from matching in their true layout, which still explains far more.
Explanation in_likeliest_layout(const Pairing& declared, Explanation found) {
  if (declared.is_gathered || !found.pattern || found.pattern->diagnosis != Diagnosis::unknown ||
      found.spread.norm < kUnrelatedNorm)
    return found;
  const size_t documents = declared.documents.size();
  for (const Scheme& scheme : other_schemes(declared.scheme, documents)) {
    std::optional<Cut> placement = fitting_cut(scheme, declared.documents, declared.placement.sizes());
    if (!placement) continue;
    Pairing pairing = declared;
    pairing.scheme = scheme;
    pairing.placement = std::move(*placement);
    Explanation other = explain(pairing);
    if (!other.pattern ||
        (other.pattern->diagnosis != Diagnosis::scale && 2 * other.wrong_tokens > found.wrong_tokens))
      continue;
    other.pattern->text = fmt::format("The shards seem to be in {}, so they were compared in that layout. {}",
                                      scheme.describe(documents), other.pattern->text);
    other.pattern->details.update({{"layout", name_of(scheme.kind)}, {"whole_pack", scheme.cuts_whole_pack}});
    return other;
  }
  return found;
}

double root_mean_square(const Matrix& values) {
  double squares = 0;
  for (const Range band : values.bands()) {
    for (const Range strip : values.strips())
      squares += values.read(band, strip).square().sum().item<double>();
  }
  return std::sqrt(squares / real(values.size()));
}

}  // namespace

Comparison::Comparison(const DumpSet& files, const Entry& entry, Arrangement arrangement, Precision precision)
    : files_(&files),
      entry_(&entry),
      arrangement_(std::move(arrangement)),
      precision_(precision),
      floor_(precision == Precision::exact ? 0 : files.request().absolute_tolerance) {
  if (entry.reference.tensor->elements() == 0) return;
  reference_ =
      reference_along(arrangement_.parameter ? arrangement_.parameter->axis : arrangement_.axis.value_or(0));
  if (arrangement_.axis) {
    std::vector<Matrix> shards;
    for (const Source& shard : entry.shards)
      shards.push_back(matrix_of(shard, *arrangement_.axis, precision == Precision::exact));
    shards_ = stacked(shards).cached(kKeptElements);
  }
  if (!arrangement_.axis || arrangement_.parameter) find_copies();
  if (arrangement_.axis && arrangement_.parameter) settle_arrangement();
  if (entry.control.tensor != nullptr && precision != Precision::exact) control_ = measure_control();
}

Comparison::Sized Comparison::reference_along(int64_t axis) const {
  const Matrix values = matrix_of(entry_->reference, axis, precision_ == Precision::exact).cached();
  return {values, typical_size(values).cached()};
}

void Comparison::find_copies() {
  const bool is_exact = precision_ == Precision::exact;
  if (arrangement_.parameter)
    copies_ = whole_copies(*arrangement_.parameter, reference_.values, entry_->shards, is_exact);
  for (int rank = 0; !arrangement_.parameter && rank < std::ssize(entry_->shards); ++rank) {
    if (entry_->shards[rank].tensor == nullptr) continue;
    copies_.push_back(matrix_of(entry_->shards[rank], 0, is_exact));
    holders_.push_back(rank);
  }
  // Only floating-point tensors are reduced on request: cu_seqlens may lie beside the gradients.
  const Reduction reduction = is_exact ? Reduction::none : files_->request().reduction;
  // A Python int may well be a count of the rank's own tokens.
  const bool is_count = is_exact && entry_->is_number() && copies_.size() > 1 &&
                        reference_.values.size() == 1 &&
                        agrees(summed(copies_), reference_.values, at::zeros({1, 1}));
  if (reduction != Reduction::none || is_count) {
    copies_ = {summed(copies_, reduction == Reduction::mean ? 1 / real(std::ssize(copies_)) : 1)};
    holders_.clear();
  }
  // Many ranks' latest tiles would add up, so copies that do not fit remember nothing.
  if (reference_.values.size() * std::ssize(copies_) > kKeptElements) return;
  for (Matrix& copy : copies_) copy = copy.cached(kKeptElements);
}

void Comparison::settle_arrangement() {
  constexpr double kRelated = 0.5;
  constexpr double kTie = 1e-12;
  const Pairing tokens = token_pairing(Tolerance::of(1));
  const double as_tokens = Survey(tokens).sums.likeness();
  const double as_parameter = Survey(with_copy(tokens, copies_.front())).sums.likeness();
  const bool is_parameter = arrangement_.prefers_parameter
                                ? as_tokens <= std::max(as_parameter, kRelated) + kTie
                                : as_parameter > std::max(as_tokens, kRelated) + kTie;
  if (is_parameter) {
    arrangement_.axis.reset();
  } else {
    arrangement_.parameter.reset();
  }
}

Pairing Comparison::pairing_of(const Sized& reference, Tolerance tolerance) const {
  const auto scale = [sizes = reference.sizes, tolerance, floor = floor_](Range rows, Range columns) {
    at::Tensor tile = sizes.read(rows, columns) * tolerance.relative;
    return floor == 0 ? tile : tile.add_(floor);
  };
  return {.reference = reference.values,
          .tolerance = Matrix(reference.values.rows(), reference.values.columns(), scale),
          .scheme = files_->request().scheme,
          .factor_tolerance = tolerance.factor};
}

Pairing Comparison::token_pairing(Tolerance tolerance) const {
  Pairing pairing = pairing_of(reference_, tolerance);
  pairing.documents = arrangement_.documents;
  pairing.tested = shards_;
  pairing.scheme = arrangement_.scheme;
  pairing.placement = arrangement_.placement;
  pairing.is_gathered = arrangement_.is_gathered;
  return pairing;
}

Explanation Comparison::measure_control() const {
  const Pairing pairing = pairing_of(reference_, Tolerance::of(1));
  const Matrix values = matrix_of(
      entry_->control, arrangement_.parameter ? arrangement_.parameter->axis : arrangement_.axis.value_or(0));
  // Where the reference is 0 throughout, the control has no say.
  const auto read = [&](Range rows, Range columns) {
    return at::where(pairing.tolerance.read(rows, columns) > 0, values.read(rows, columns),
                     pairing.reference.read(rows, columns));
  };
  return measure(Survey(with_copy(pairing, Matrix(values.rows(), values.columns(), read))));
}

/// The terms of some biases' gradients cancel, as a key bias's do, and leave only their rounding error. The
/// gradient of the same layer's weight is a sum of like terms that do not, so it shows how large that error
/// is.
std::optional<double> Comparison::floor_of_vanishing_bias() const {
  const std::string& name = entry_->name;
  const size_t place = name.rfind("bias");
  if (place == std::string::npos || !names_gradient(name) || files_->request().relative_tolerance)
    return std::nullopt;
  const dumps::StoredTensor* weight = files_->reference().find(std::string(name).replace(place, 4, "weight"));
  if (weight == nullptr || !weight->element || weight->elements() == 0) return std::nullopt;
  files_->reference().require_readable(*weight);
  // What is left of a cancellation has few digits, so the bias's own values would pass for 16-bit ones.
  const Source source{&files_->reference(), weight};
  const Precision precision = std::max(precision_of(Entry{.reference = source}),
                                       files_->request().precision.value_or(Precision::exact));
  const double floor = relative_tolerance(precision) / 4 * root_mean_square(matrix_of(source, 0));
  const bool vanishes =
      std::isfinite(floor) && floor > floor_ && root_mean_square(reference_.values) < floor / 4;
  return vanishes ? std::optional(floor) : std::nullopt;
}

Judgement Comparison::judge(Precision run, double loss_noise) {
  if (reference_.values.size() == 0) return {{}, relative_tolerance(precision_)};
  const auto compare = [this](Tolerance tolerance) {
    return arrangement_.axis ? sharded(tolerance) : replicated(tolerance);
  };
  const Evidence evidence{
      compare,   precision_, files_->request().relative_tolerance,
      control_,  run,        !arrangement_.axis && has_few_values(*entry_->reference.tensor),
      loss_noise};
  Judgement judgement = weigh(evidence);
  if (!judgement.found.pattern || judgement.found.pattern->diagnosis != Diagnosis::unknown ||
      precision_ == Precision::exact)
    return judgement;
  const std::optional<double> floor = floor_of_vanishing_bias();
  if (!floor) return judgement;
  floor_ = *floor;
  return weigh(evidence);
}

Explanation Comparison::sharded(Tolerance tolerance) const {
  const Scheme& declared = files_->request().scheme;
  const Pairing pairing = token_pairing(tolerance);
  Explanation found = explain(pairing);
  if (pairing.scheme == declared) return in_likeliest_layout(pairing, std::move(found));

  const size_t documents = pairing.documents.size();
  const std::string sizes = fmt::format("The shards' sizes fit {}, and not {}.",
                                        pairing.scheme.describe(documents), declared.describe(documents));
  if (found.pattern) {
    found.pattern->text = fmt::format("{} {}", sizes, found.pattern->text);
  } else {
    found.pattern = {
        Diagnosis::order,
        sizes + " In that order they match.",
        {{"layout", name_of(pairing.scheme.kind)}, {"whole_pack", pairing.scheme.cuts_whole_pack}}};
  }
  return found;
}

Explanation Comparison::replicated(Tolerance tolerance) const {
  Explanation found = explain_copies(pairing_of(reference_, tolerance), copies_, files_->cp());
  found.rank = found.rank && !holders_.empty() ? std::optional(holders_[*found.rank]) : std::nullopt;
  if (!found.pattern || found.pattern->diagnosis != Diagnosis::unknown) return found;
  const size_t axes = entry_->reference.tensor->shape.size();
  if (arrangement_.parameter)
    found.pattern->text += " The shards were put together as FSDP cuts a parameter.";
  if (files_->cp() == 1 && axes > 0 && !arrangement_.parameter)
    found.pattern->text += " If it was gathered from several ranks, give --cp and --seq-dim.";
  if (axes == 1 && found.spread.norm >= kUnrelatedNorm)
    found.pattern->text += " If it should be zero, as a key bias's gradient is, give --atol.";
  if (found.rank && files_->cp() > 1) try_as_gathered(found, tolerance);
  return found;
}

/// It may have tokens after all, and have been gathered in the order of the ranks.
void Comparison::try_as_gathered(Explanation& found, Tolerance tolerance) const {
  const std::vector<int64_t>& shape = entry_->reference.tensor->shape;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const int64_t length = shape[axis];
    if (length % files_->cp() != 0 || length == 1) continue;
    Pairing pairing = pairing_of(axis == 0 ? reference_ : reference_along(axis), tolerance);
    pairing.documents = files_->documents_along(length).value_or(Documents{{0, length, length}});
    pairing.tested = matrix_of(entry_->shards.at(found.rank.value()), axis, precision_ == Precision::exact);
    pairing.is_gathered = true;
    pairing.placement = even_cut(pairing.scheme, files_->cp(), pairing.documents);
    std::optional<Pattern> order = in_another_layout(pairing);
    if (!order) continue;
    const Survey survey(pairing);
    if (survey.wrong.empty()) continue;
    found.pattern = std::move(order);
    found.token = survey.wrong.front();
    if (const int rank = pairing.placement.rank_of(*found.token); entry_->shards.size() == 1 && rank >= 0)
      found.rank = rank;
    return;
  }
}

}  // namespace cplab::diff
