#include "verify/diff/arrangement.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "support/error.hpp"
#include "verify/diff/roles.hpp"

namespace cplab::diff {
namespace {

bool is_distributed(const Entry& entry) {
  return std::ranges::any_of(entry.values(),
                             [](const Source& one) { return one.tensor->form == dumps::Form::distributed; });
}

bool is_flattened(const Entry& entry, const std::optional<ParameterShards>& parameter) {
  return parameter && parameter->is_flat && entry.reference.tensor->shape.size() != 1;
}

}  // namespace

Arranger::Arranger(const DumpSet& files) : files_(&files) {
  if (const std::optional<Packing>& packing = files.packing())
    sequence_lengths_ = {packing->tokens(), packing->slots()};
  for (const std::string& name : files.names()) {
    const Entry entry = files.entry(name);
    if (entry.reference.tensor == nullptr || entry.is_number()) continue;
    const std::vector<int64_t>& shape = entry.reference.tensor->shape;
    has_flat_shards_ |= shape.size() > 1 &&
                        is_flattened(entry, parameter_shards_of(*entry.reference.tensor, entry.shards)) &&
                        entry.values().size() > 1;
    const dumps::StoredTensor* first = entry.shards.front().tensor;
    if (first == nullptr || first->shape.size() != shape.size() || names_parameter(name) ||
        is_distributed(entry))
      continue;
    const int64_t axis = std::ranges::mismatch(shape, first->shape).in1 - shape.begin();
    if (axis < std::ssize(shape) && (axis > 0 || names_activation(name)))
      sequence_lengths_.insert(shape[axis]);
  }
}

std::optional<Arrangement> Arranger::arrange(const Entry& entry) const {
  const std::vector<Source> values = entry.values();
  const bool is_everywhere = values.size() == entry.shards.size() + 1;
  const auto is_single = [](const Source& one) { return one.tensor->elements() == 1; };
  const auto has_first_shape = [&](const Source& one) {
    return one.tensor->shape == values.front().tensor->shape;
  };
  const bool are_scalars = std::ranges::all_of(values, is_single);
  if (entry.is_number()) {
    if (are_scalars || std::ranges::all_of(values, has_first_shape)) return Arrangement{};
    try {
      return is_everywhere ? std::optional(as_tokens(entry)) : std::nullopt;
    } catch (const InputError&) {
      return std::nullopt;
    }
  }
  if (entry.reference.tensor == nullptr) return Arrangement{.is_absent = true};
  if (is_everywhere && are_scalars) return Arrangement{};
  const std::optional<ParameterShards> parameter = parameter_shards_of(*entry.reference.tensor, entry.shards);
  // FSDP 1 gives None to the ranks that have no part of a flattened gradient.
  if (!is_everywhere && !(parameter && parameter->is_flat && has_flat_shards_))
    return Arrangement{.is_absent = true};
  if (!parameter) return as_tokens(entry);
  if (!is_everywhere || names_parameter(entry.name) || is_flattened(entry, parameter))
    return Arrangement{.parameter = parameter};

  const bool has_other_length = !sequence_lengths_.empty() &&
                                !sequence_lengths_.contains(entry.reference.tensor->shape[parameter->axis]);
  const bool is_weight_gradient =
      names_gradient(entry.name) && (has_other_length || !names_activation(entry.name));
  if (!is_distributed(entry) && (parameter->axis > 0 || !(is_weight_gradient || has_other_length)))
    return as_tokens(entry);
  try {
    Arrangement both = as_tokens(entry);
    both.parameter = parameter;
    both.prefers_parameter = has_other_length && names_gradient(entry.name);
    return both;
  } catch (const InputError&) {
    return Arrangement{.parameter = parameter};
  }
}

std::optional<int64_t> Arranger::token_axis(const Entry& entry) const {
  const std::vector<int64_t>& shape = entry.reference.tensor->shape;
  const std::optional<int64_t>& told = files_->request().sequence_axis;
  std::optional<int64_t> found;
  for (const Source& shard : entry.shards) {
    const std::vector<int64_t>& own = shard.tensor->shape;
    const auto refuse = [&](const std::string& remedy) {
      return InputError(fmt::format("{} is {} in the reference, and {} in {}.", quote(entry.name), shape, own,
                                    shard.file->label()),
                        remedy);
    };
    for (int64_t axis = 0; axis < std::ssize(shape) || own.size() != shape.size(); ++axis) {
      if (own.size() == shape.size() && own[axis] == shape[axis]) continue;
      if (own.size() != shape.size() || found.value_or(axis) != axis) {
        throw refuse(
            "A shard may differ from the whole only along the axis of its tokens, or be a parameter's share "
            "as FSDP cuts it.");
      }
      if (told && *told != axis && *told != axis - std::ssize(shape)) {
        throw refuse(
            fmt::format("That is along axis {}, and --seq-dim is {}. Without --seq-dim, each tensor's token "
                        "axis is found from its shape.",
                        axis, *told));
      }
      found = axis;
    }
  }
  return found;
}

Arrangement Arranger::as_tokens(const Entry& entry) const {
  const std::vector<int64_t>& shape = entry.reference.tensor->shape;
  Arrangement arrangement{.axis = token_axis(entry), .scheme = files_->request().scheme};
  std::optional<int64_t> told = files_->request().sequence_axis;
  if (told && *told < 0) *told += std::ssize(shape);
  // A weight has that axis too, but is seldom as long as the sequence, and a mismatch in it is no less one.
  if (!arrangement.axis && entry.shards.size() == 1 && told && *told >= 0 && *told < std::ssize(shape) &&
      shape[*told] > 0 && files_->documents_along(shape[*told])) {
    arrangement.axis = told;
    arrangement.is_gathered = true;
  }
  if (!arrangement.axis) return arrangement;
  const int64_t length = shape[*arrangement.axis];
  if (length == 0)
    throw InputError(quote(entry.name) + " has no tokens in the reference.", "Give dumps of one batch.");
  const std::optional<Documents> documents = files_->documents_along(length);
  if (!documents) {
    throw InputError(fmt::format("{} has {} in the reference, and cu_seqlens ends at {}.", quote(entry.name),
                                 counted(length, "token"), with_commas(files_->packing()->tokens())),
                     "Give the boundaries of the very batch that was dumped.");
  }
  arrangement.documents = *documents;
  place_tokens(entry, arrangement);
  return arrangement;
}

void Arranger::place_tokens(const Entry& entry, Arrangement& arrangement) const {
  if (arrangement.is_gathered) {
    arrangement.placement = even_cut(arrangement.scheme, files_->cp(), arrangement.documents);
    return;
  }
  const int64_t axis = arrangement.axis.value();
  std::vector<int64_t> sizes;
  for (const Source& shard : entry.shards) sizes.push_back(shard.tensor->shape[axis]);
  std::vector<Scheme> schemes = other_schemes(arrangement.scheme, arrangement.documents.size());
  schemes.insert(schemes.begin(), arrangement.scheme);
  for (const Scheme& scheme : schemes) {
    if (sizes.size() == 1 && files_->cp() > 1) break;
    if (std::optional<Cut> placement = fitting_cut(scheme, arrangement.documents, sizes)) {
      arrangement.scheme = scheme;
      arrangement.placement = std::move(*placement);
      return;
    }
  }
  const int64_t held = std::reduce(sizes.begin(), sizes.end());
  const int64_t length = entry.reference.tensor->shape[axis];
  throw InputError(
      fmt::format("{} has {} along axis {} in the reference, and the shards have {} in all: {}.",
                  quote(entry.name), counted(length, names_parameter(entry.name) ? "row" : "token"), axis,
                  with_commas(held), fmt::join(sizes, ", ")),
      held < length ? "Give a file for every CP rank, from a run on the same batch."
                    : "Give one file for each CP rank. If the rest is padding, say so with "
                      "--cu-seqlens and --cu-seqlens-padded.");
}

}  // namespace cplab::diff
