#include "verify/diff/dump_set.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "reports/output_file.hpp"
#include "support/error.hpp"
#include "support/limits.hpp"

namespace cplab::diff {
namespace {

using dumps::StoredTensor;
using dumps::TensorFile;

/// A shell expands rank*.pt to rank0, rank1, rank10, rank2.
std::vector<std::string> in_rank_order(std::vector<std::string> paths) {
  const auto without_digits = [](std::string path) {
    std::erase_if(path, [](unsigned char c) { return std::isdigit(c) != 0; });
    return path;
  };
  const auto is_alike = [&](const std::string& path) {
    return without_digits(path) == without_digits(paths.front());
  };
  const auto by_number = [](const std::string& one, const std::string& other) {
    return strverscmp(one.c_str(), other.c_str()) < 0;
  };
  constexpr size_t kOneDigit = 10;
  if (paths.size() <= kOneDigit || !std::ranges::all_of(paths, is_alike) ||
      std::ranges::is_sorted(paths, by_number))
    return paths;
  std::ranges::sort(paths, by_number);
  note("the shards are taken in the order of the numbers in their names.");
  return paths;
}

bool is_named(const std::string& pattern, const std::string& name) {
  return pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

/// Whether the tensor has that name, at the top of its file or inside a dictionary such as a batch.
bool is_called(const std::string& path, const std::string& name) {
  return path == name || path.ends_with("." + name);
}

/// Null unless it is at the top, or the only one.
const StoredTensor* find_called(const TensorFile& file, const std::string& name) {
  if (const StoredTensor* top = file.find(name)) return top;
  const auto is_it = [&](const StoredTensor& tensor) { return is_called(tensor.name, name); };
  return std::ranges::count_if(file.tensors(), is_it) == 1 ? &*std::ranges::find_if(file.tensors(), is_it)
                                                           : nullptr;
}

Names names_in(const TensorFile& file) {
  constexpr size_t kMostShown = 20;
  Names names;
  for (const StoredTensor& tensor : file.tensors()) {
    if (names.size() < kMostShown) names.emplace_back(tensor.name);
  }
  return names;
}

[[noreturn]] void refuse_absent(const std::string& name, const TensorFile& has, const TensorFile& lacks) {
  throw InputError(
      fmt::format("{} has the tensor {}, and {} does not.", has.label(), quote(name), lacks.label()),
      fmt::format("Dump the same names in both runs, or choose some with --tensor. The latter has {}.",
                  fmt::join(names_in(lacks), ", ")));
}

std::vector<int64_t> sizes_along(const Entry& entry, int64_t axis) {
  std::vector<int64_t> sizes;
  for (const StoredTensor* shard : entry.shards) sizes.push_back(shard->shape[axis]);
  return sizes;
}

}  // namespace

DumpSet::DumpSet(const Request& request)
    : request_(&request),
      reference_(request.reference),
      cp_(request.cp.value_or(static_cast<int>(request.shards.size()))) {
  for (const std::string& path : in_rank_order(request.shards)) {
    if (request.shards.size() > 1 && is_same_file(path, request.reference))
      throw InputError(fmt::format("{} is both the reference and a shard.", path),
                       "Name the reference once, first.");
    shards_.emplace_back(path);
  }
  if (shards_.size() > 1 && cp_ != std::ssize(shards_)) {
    throw InputError(fmt::format("--cp is {}, and there are {}.", cp_, counted(std::ssize(shards_), "shard")),
                     "Give a file for each CP rank, or one that was gathered from them all.");
  }
  match_names();
  if (request.control) match_control(*request.control);
  find_packing();
  for (Entry& entry : entries_) {
    find_axis(entry);
    if (entry.axis) placement_of(entry);
  }
}

void DumpSet::match_names() {
  const std::vector<std::string>& patterns = request_->tensors;
  const auto is_chosen = [&](const std::string& name) {
    // The CP run pads as it needs, so those boundaries need not be the reference's.
    if (patterns.empty()) return !is_called(name, "cu_seqlens_padded");
    return std::ranges::any_of(patterns, [&](const auto& pattern) { return is_named(pattern, name); });
  };
  const auto require_tensors = [](const TensorFile& file) {
    if (file.tensors().empty())
      throw InputError(file.label() + ": it holds no tensor.", "Dump a dictionary of tensors.");
  };
  require_tensors(reference_);
  std::ranges::for_each(shards_, require_tensors);
  for (const std::string& pattern : patterns) {
    if (std::ranges::none_of(reference_.tensors(),
                             [&](const StoredTensor& one) { return is_named(pattern, one.name); })) {
      throw InputError(fmt::format("--tensor {} matches nothing in {}.", quote(pattern), reference_.label()),
                       suggest(pattern, names_in(reference_)));
    }
  }
  for (const StoredTensor& tensor : reference_.tensors()) {
    if (is_chosen(tensor.name)) entries_.push_back({tensor.name, &tensor});
  }
  if (entries_.empty())
    throw InputError(reference_.label() + ": it holds only cu_seqlens_padded.", "Dump the values too.");
  if (patterns.empty() && !reference_.floats().empty()) {
    std::vector<std::string> names;
    std::ranges::transform(reference_.floats(), std::back_inserter(names),
                           [](const auto& name) { return quote(name); });
    note(fmt::format("only tensors are compared, and not plain numbers such as {}.", fmt::join(names, ", ")));
  }
  for (const TensorFile& shard : shards_) {
    // A lone tensor may have no name, as in an .npy file.
    const StoredTensor& first = shard.tensors().front();
    if (entries_.size() == 1 && shard.tensors().size() == 1 &&
        (first.name.empty() || entries_[0].reference->name.empty())) {
      entries_[0].shards.push_back(&first);
      if (entries_[0].name.empty()) entries_[0].name = first.name;
      continue;
    }
    for (Entry& entry : entries_) {
      if (entry.shards.emplace_back(shard.find(entry.reference->name)) == nullptr)
        refuse_absent(entry.name, reference_, shard);
    }
    for (const StoredTensor& tensor : shard.tensors()) {
      if (is_chosen(tensor.name) && reference_.find(tensor.name) == nullptr)
        refuse_absent(tensor.name, shard, reference_);
    }
  }
  if (entries_[0].name.empty()) entries_[0].name = std::filesystem::path(request_->reference).stem();
}

void DumpSet::match_control(const std::string& path) {
  constexpr const char* kRemedy = "Give --control a second CP 1 run on the same batch, in a wider type.";
  const auto is_it = [&](const std::string& other) { return is_same_file(path, other); };
  if (is_it(request_->reference) || std::ranges::any_of(request_->shards, is_it))
    throw InputError(fmt::format("{} is both the control and a file under test.", path), kRemedy);
  const TensorFile& file = control_.emplace(path);
  const bool is_lone = entries_.size() == 1 && file.tensors().size() == 1 &&
                       (file.tensors()[0].name.empty() || entries_[0].reference->name.empty());
  for (Entry& entry : entries_) {
    entry.control = is_lone ? file.tensors().data() : file.find(entry.reference->name);
    if (entry.control == nullptr) refuse_absent(entry.name, reference_, file);
    if (!entry.control->element) file.load(*entry.control);  // Which says why it cannot.
    if (entry.control->shape != entry.reference->shape) {
      throw InputError(fmt::format("{} is {} in the reference, and {} in {}.", quote(entry.name),
                                   entry.reference->shape, entry.control->shape, path),
                       kRemedy);
    }
  }
}

void DumpSet::find_packing() {
  // Padding may be the CP run's alone, so its boundaries come first from there.
  const auto given = [&](std::vector<int64_t> flag, const char* name, const TensorFile& preferred) {
    const TensorFile& file = find_called(preferred, name) != nullptr ? preferred : reference_;
    const StoredTensor* stored = find_called(file, name);
    if (!flag.empty() || stored == nullptr) return flag;
    const at::Tensor values = file.load(*stored).flatten().to(at::kLong).contiguous();
    return std::vector(values.const_data_ptr<int64_t>(), values.const_data_ptr<int64_t>() + values.numel());
  };
  std::vector<int64_t> real = given(request_->cu_seqlens, "cu_seqlens", reference_);
  std::vector<int64_t> padded = given(request_->cu_seqlens_padded, "cu_seqlens_padded", shards_.front());
  if (real.empty() && padded.empty()) return;
  if (real.empty()) real = padded;
  if (padded.empty()) padded = real;
  const std::vector<int64_t> lengths = lengths_from_cu_seqlens("cu_seqlens", real);
  const std::vector<int64_t> slots = lengths_from_cu_seqlens("cu_seqlens_padded", padded);
  validate_lengths("cu_seqlens_padded", slots, /*packed=*/true);
  if (!std::ranges::equal(lengths, slots, std::less_equal())) {
    throw InputError("cu_seqlens_padded does not pad the documents of cu_seqlens.",
                     "It needs as many documents, each at least as long.");
  }
  packing_ = Packing{real, padded};
}

std::optional<Documents> DumpSet::documents_along(int64_t length) const {
  if (!packing_) return Documents{{0, length, length}};
  if (length != packing_->tokens() && length != packing_->slots()) return std::nullopt;
  return documents_of(*packing_, /*counts_padding=*/length != packing_->tokens());
}

void DumpSet::find_axis(Entry& entry) const {
  const std::vector<int64_t>& shape = entry.reference->shape;
  std::optional<int64_t> told = request_->sequence_axis;
  if (told < 0 && told) *told += std::ssize(shape);
  for (size_t rank = 0; rank < shards_.size(); ++rank) {
    const std::vector<int64_t>& own = entry.shards[rank]->shape;
    if (!entry.reference->element) reference_.load(*entry.reference);  // Which says why it cannot.
    if (!entry.shards[rank]->element) shards_[rank].load(*entry.shards[rank]);
    const auto refuse = [&](const std::string& remedy) {
      return InputError(fmt::format("{} is {} in the reference, and {} in {}.", quote(entry.name), shape, own,
                                    shards_[rank].label()),
                        remedy);
    };
    for (int64_t axis = 0; axis < std::ssize(shape) || own.size() != shape.size(); ++axis) {
      if (own.size() == shape.size() && own[axis] == shape[axis]) continue;
      if (own.size() != shape.size() || entry.axis.value_or(axis) != axis)
        throw refuse("A shard may differ from the whole only along the axis of its tokens.");
      if (told.value_or(axis) != axis) {
        throw refuse(
            fmt::format("That is along axis {}, and --seq-dim is {}. Without --seq-dim, each tensor's token "
                        "axis is found from its shape.",
                        axis, *request_->sequence_axis));
      }
      entry.axis = axis;
    }
  }
  // A weight has that axis too, but is seldom as long as the sequence, and a mismatch in it is no less one.
  if (!entry.axis && shards_.size() == 1 && told && *told >= 0 && *told < std::ssize(shape) &&
      shape[*told] > 0 && documents_along(shape[*told])) {
    entry.axis = told;
    entry.is_gathered = true;
  }
  if (!entry.axis) return;
  const int64_t length =
      check_range("the tokens of " + quote(entry.name), shape[*entry.axis], 1, limits::kSequenceTokens);
  const std::optional<Documents> documents = documents_along(length);
  if (!documents) {
    throw InputError(fmt::format("{} has {} in the reference, and cu_seqlens ends at {}.", quote(entry.name),
                                 counted(length, "token"), with_commas(packing_->tokens())),
                     "Give the boundaries of the very batch that was dumped.");
  }
  entry.documents = *documents;
}

std::pair<Scheme, Placement> DumpSet::placement_of(const Entry& entry) const {
  const Scheme& declared = request_->scheme;
  if (entry.is_gathered) return {declared, place(declared, cp_, entry.documents)};
  const std::vector<int64_t> sizes = sizes_along(entry, entry.axis.value());
  const int64_t held = std::reduce(sizes.begin(), sizes.end());
  std::vector<Scheme> schemes = other_schemes(declared, entry.documents.size());
  schemes.insert(schemes.begin(), declared);
  for (const Scheme& scheme : schemes) {
    if (sizes.size() == 1 && cp_ > 1) break;
    if (std::optional<Placement> placement = fit(scheme, entry.documents, sizes))
      return {scheme, std::move(*placement)};
  }
  const int64_t length = entry.reference->shape[*entry.axis];
  throw InputError(fmt::format("{} has {} along axis {} in the reference, and the shards have {} in all: {}.",
                               quote(entry.name), counted(length, "token"), *entry.axis, with_commas(held),
                               fmt::join(sizes, ", ")),
                   held < length ? "Give a file for every CP rank, from a run on the same batch."
                                 : "Give one file for each CP rank. If the rest is padding, say so with "
                                   "--cu-seqlens and --cu-seqlens-padded.");
}

}  // namespace cplab::diff
