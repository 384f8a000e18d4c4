#include "verify/diff/diff.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <algorithm>

#include "kernels/tensors.hpp"
#include "runtime/parallel.hpp"
#include "support/machine.hpp"
#include "support/progress.hpp"
#include "verify/diff/dump_set.hpp"
#include "verify/diff/noise.hpp"

namespace cplab::diff {
namespace {

/// The copies that the search for a pattern holds at once, erring high.
constexpr double kBytesPerElement = 64;

/// Errors this large in norm leave little of the reference.
constexpr double kUnrelatedNorm = 0.5;

/// A second fault keeps the shards from matching in their true layout, which still explains far more.
Explanation in_likeliest_layout(const Pairing& declared, Explanation found) {
  if (declared.is_gathered || !found.pattern || found.pattern->diagnosis != Diagnosis::unknown ||
      found.spread.norm < kUnrelatedNorm)
    return found;
  const size_t documents = declared.documents.size();
  for (const Scheme& scheme : other_schemes(declared.scheme, documents)) {
    std::optional<Placement> placement = fit(scheme, declared.documents, declared.placement.sizes());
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

/// The values of one entry.
struct Loaded {
  at::Tensor reference;
  Tensors shards;
  Precision precision;
};

Loaded load(const DumpSet& files, const Entry& entry, const Request& request) {
  Loaded loaded{files.reference().load(*entry.reference)};
  const auto copies = static_cast<double>(entry.axis ? 0 : entry.shards.size());
  require_free_memory("comparing " + quote(entry.name),
                      (kBytesPerElement + 8 * copies) * static_cast<double>(loaded.reference.numel()),
                      "Dump fewer channels of it.");
  for (size_t rank = 0; rank < entry.shards.size(); ++rank)
    loaded.shards.push_back(files.shards()[rank].load(*entry.shards[rank]));
  Tensors all = loaded.shards;
  all.push_back(loaded.reference);
  const Precision stored = precision_of(all);
  loaded.precision =
      stored == Precision::exact ? stored : std::max(stored, request.precision.value_or(stored));

  const bool is_wide = loaded.precision <= Precision::float64;
  for (at::Tensor& tensor : loaded.shards) tensor = tensor.to(is_wide ? at::kDouble : at::kFloat);
  loaded.reference = loaded.reference.to(is_wide ? at::kDouble : at::kFloat);
  // Only floating-point tensors are reduced: cu_seqlens may lie beside the gradients.
  if (!entry.axis && request.reduction != Reduction::none && stored != Precision::exact) {
    const at::Tensor stacked = at::stack(loaded.shards);
    loaded.shards = {request.reduction == Reduction::sum ? stacked.sum(0) : stacked.mean(0)};
  }
  return loaded;
}

class Comparison {
 public:
  Comparison(const DumpSet& files, const Entry& entry, const Request& request)
      : files_(&files), entry_(&entry), request_(&request), loaded_(load(files, entry, request)) {}

  Precision precision() const { return loaded_.precision; }

  Judgement judge() const {
    if (loaded_.reference.numel() == 0) return {{}, relative_tolerance(precision())};
    const auto compare = [this](Tolerance tolerance) {
      return entry_->axis ? sharded(tolerance) : replicated(tolerance);
    };
    return weigh({compare, precision(), request_->relative_tolerance, control()});
  }

 private:
  Pairing along(int64_t axis, Tolerance tolerance) const {
    const at::Tensor reference = as_rows(loaded_.reference, axis);
    const double floor = precision() == Precision::exact ? 0 : request_->absolute_tolerance;
    return {.reference = reference,
            .tolerance = typical_size(reference).mul_(tolerance.relative).add_(floor),
            .scheme = request_->scheme,
            .factor_tolerance = tolerance.factor};
  }

  std::optional<Explanation> control() const {
    if (entry_->control == nullptr) return std::nullopt;
    const int64_t axis = entry_->axis.value_or(0);
    const at::Tensor values =
        files_->control().value().load(*entry_->control).to(loaded_.reference.scalar_type());
    Pairing pairing = along(axis, Tolerance::of(1));
    // Where the reference is 0 throughout, the control has no say.
    const at::Tensor own = at::where(pairing.tolerance > 0, as_rows(values, axis), pairing.reference);
    return explain_replicated(pairing, {own}, 1);
  }

  Tensors rows_along(int64_t axis) const {
    Tensors rows;
    for (const at::Tensor& shard : loaded_.shards) rows.push_back(as_rows(shard, axis));
    return rows;
  }

  Explanation sharded(Tolerance tolerance) const {
    Pairing pairing = along(*entry_->axis, tolerance);
    pairing.documents = entry_->documents;
    pairing.tested = at::cat(rows_along(*entry_->axis));
    pairing.is_gathered = entry_->is_gathered;
    std::tie(pairing.scheme, pairing.placement) = files_->placement_of(*entry_);
    Explanation found = explain(pairing);
    if (pairing.scheme == request_->scheme) return in_likeliest_layout(pairing, std::move(found));

    const size_t documents = pairing.documents.size();
    const std::string sizes =
        fmt::format("The shards' sizes fit {}, and not {}.", pairing.scheme.describe(documents),
                    request_->scheme.describe(documents));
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

  Explanation replicated(Tolerance tolerance) const {
    Explanation found = explain_replicated(along(0, tolerance), rows_along(0), files_->cp());
    if (request_->reduction != Reduction::none) found.rank.reset();
    if (!found.pattern || found.pattern->diagnosis != Diagnosis::unknown) return found;
    if (files_->cp() == 1 && loaded_.reference.dim() > 0)
      found.pattern->text += " If it was gathered from several ranks, give --cp and --seq-dim.";
    if (loaded_.reference.dim() == 1 && found.spread.norm >= kUnrelatedNorm)
      found.pattern->text += " If it should be zero, as a key bias's gradient is, give --atol.";
    // It may have tokens after all, and have been gathered in the order of the ranks.
    for (int64_t axis = 0; axis < loaded_.reference.dim(); ++axis) {
      const int64_t length = loaded_.reference.size(axis);
      if (length % files_->cp() != 0) continue;
      Pairing pairing = along(axis, tolerance);
      pairing.documents = files_->documents_along(length).value_or(Documents{{0, length, length}});
      pairing.tested = as_rows(loaded_.shards.at(found.rank.value_or(0)), axis);
      pairing.is_gathered = true;
      pairing.placement = place(pairing.scheme, files_->cp(), pairing.documents);
      const Rows rows(pairing);
      if (std::optional<Pattern> order = another_layout(pairing, rows); order && !rows.wrong.empty()) {
        found.pattern = std::move(order);
        found.token = rows.wrong.front();
        if (const int rank = rows.rank_of(*found.token); loaded_.shards.size() == 1 && rank >= 0)
          found.rank = rank;
        break;
      }
    }
    return found;
  }

  const DumpSet* files_;
  const Entry* entry_;
  const Request* request_;
  Loaded loaded_;
};

Json result_of(const DumpSet& files, const Entry& entry, const Request& request) {
  const auto threads = ThreadCount::for_sequences_of(c10::multiply_integers(entry.reference->shape) / 256);
  const Comparison comparison(files, entry, request);
  const auto [found, tolerance, may_be_rounding] = comparison.judge();
  const std::optional<Pattern>& pattern = found.pattern;
  Json result{{"type", "difference"},
              {"tensor", entry.name},
              {"verdict", pattern ? "mismatch" : "match"},
              {"diagnosis", pattern ? Json(name_of(pattern->diagnosis)) : Json()},
              {"rank", or_null(found.rank)},
              {"token", or_null(found.token)},
              {"max_error", found.max_error},
              {"share_of_tolerance", found.share_of_tolerance},
              {"relative_tolerance", tolerance},
              {"relative_norm", found.spread.norm},
              {"precision", name_of(comparison.precision())},
              {"shape", entry.reference->shape},
              {"seq_dim", or_null(entry.axis)}};
  if (pattern)
    result.update(
        {{"message", pattern->text}, {"pattern", pattern->details}, {"may_be_rounding", may_be_rounding}});
  if (entry.axis && !found.profile.is_null())
    result.update({{"wrong_tokens", found.wrong_tokens}, {"profile", found.profile}});
  if (entry.axis && found.token) result["place"] = describe_token(entry.documents, *found.token);
  return result;
}

}  // namespace

void compare_dumps(const Request& request, Report& report) {
  const DumpSet files(request);
  Json shards = Json::array();
  for (const dumps::TensorFile& shard : files.shards()) shards.push_back(shard.label());
  report.annotate("dumps", {{"reference", request.reference},
                            {"shards", shards},
                            {"control", or_null(request.control)},
                            {"cp", files.cp()},
                            {"layout", name_of(request.scheme.kind)},
                            {"whole_pack", request.scheme.cuts_whole_pack}});
  Progress progress(std::ssize(files.entries()), request.quiet);
  for (const Entry& entry : files.entries()) {
    progress.next_of_many(entry.name);
    const Json result = result_of(files, entry, request);
    report.add(result, result.at("verdict") == "mismatch");
  }
}

}  // namespace cplab::diff
