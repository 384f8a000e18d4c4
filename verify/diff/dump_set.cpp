#include "verify/diff/dump_set.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "reports/output_file.hpp"
#include "support/error.hpp"
#include "verify/diff/roles.hpp"

namespace cplab::diff {
namespace {

using dumps::Form;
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
  const auto is_it = [&](const StoredTensor& tensor) {
    return is_called(tensor.name, name) && tensor.form != Form::none;
  };
  if (const StoredTensor* top = file.find(name); top != nullptr && is_it(*top)) return top;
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

/// Returns null unless the file has exactly one tensor that is `wanted`.
const StoredTensor* only_tensor(const TensorFile& file,
                                const std::function<bool(const std::string&)>& wanted) {
  const StoredTensor* found = nullptr;
  for (const StoredTensor& tensor : file.tensors()) {
    if (!tensor.is_tensor() || !wanted(tensor.name)) continue;
    if (found != nullptr) return nullptr;
    found = &tensor;
  }
  return found;
}

bool has_value(const Source& source) {
  return source.tensor != nullptr;
}

}  // namespace

std::vector<Source> Entry::values() const {
  std::vector<Source> all;
  if (has_value(reference)) all.push_back(reference);
  std::ranges::copy_if(shards, std::back_inserter(all), has_value);
  return all;
}

bool Entry::is_number() const {
  return std::ranges::any_of(values(), [](const Source& one) { return one.tensor->form == Form::number; });
}

DumpSet::DumpSet(const Request& request)
    : request_(&request),
      reference_(request.reference),
      cp_(request.cp.value_or(static_cast<int>(request.shards.size()))) {
  for (const std::string& path : in_rank_order(request.shards)) {
    if (request.shards.size() > 1 && is_same_file(path, request.reference))
      throw InputError(fmt::format("{} is both the reference and a shard.", path),
                       "Name the reference once, first.");
    shards_.emplace_back(path, "", shards_.empty() ? &reference_ : &shards_.back());
  }
  if (shards_.size() > 1 && cp_ != std::ssize(shards_)) {
    throw InputError(fmt::format("--cp is {}, and there are {}.", cp_, counted(std::ssize(shards_), "shard")),
                     "Give a file for each CP rank, or one that was gathered from them all.");
  }
  match_names();
  if (request.control) match_control(*request.control);
  find_packing();
}

bool DumpSet::is_chosen(const std::string& name) const {
  // The CP run pads as it needs, so those boundaries need not be the reference's.
  if (request_->tensors.empty()) return !is_called(name, "cu_seqlens_padded");
  return std::ranges::any_of(request_->tensors, [&](const auto& pattern) { return is_named(pattern, name); });
}

Source DumpSet::source_in(const TensorFile& file, const std::string& name) const {
  const bool is_lone = lone_ != nullptr && name == lone_name_;
  const StoredTensor* found = file.find(is_lone ? lone_->name : name);
  // A lone tensor may have no name, as in an .npy file.
  if (found == nullptr && is_lone) {
    const StoredTensor* own = only_tensor(file, [](const std::string& /*name*/) { return true; });
    if (own != nullptr && (own->name.empty() || lone_->name.empty())) found = own;
  }
  return {&file, found != nullptr && found->form != Form::none ? found : nullptr};
}

Entry DumpSet::entry(const std::string& name) const {
  Entry entry{name, source_in(reference_, name)};
  for (const TensorFile& shard : shards_) entry.shards.push_back(source_in(shard, name));
  if (control_) entry.control = source_in(*control_, name);
  return entry;
}

void DumpSet::match_names() {
  const auto require_tensors = [](const TensorFile& file) {
    if (file.tensors().empty())
      throw InputError(file.label() + ": it holds no tensor.", "Dump a dictionary of tensors.");
  };
  require_tensors(reference_);
  std::ranges::for_each(shards_, require_tensors);
  for (const std::string& pattern : request_->tensors) {
    if (std::ranges::none_of(reference_.tensors(),
                             [&](const StoredTensor& one) { return is_named(pattern, one.name); })) {
      throw InputError(fmt::format("--tensor {} matches nothing in {}.", quote(pattern), reference_.label()),
                       suggest(pattern, names_in(reference_)));
    }
  }
  lone_ = only_tensor(reference_, [&](const std::string& name) { return is_chosen(name); });
  if (lone_ != nullptr) {
    lone_name_ = lone_->name;
    for (const TensorFile& shard : shards_) {
      if (const Source own = source_in(shard, lone_name_); lone_name_.empty() && has_value(own))
        lone_name_ = own.tensor->name;
    }
    if (lone_name_.empty()) lone_name_ = std::filesystem::path(request_->reference).stem();
  }
  for (const StoredTensor& tensor : reference_.tensors()) {
    if (is_chosen(tensor.name)) admit(&tensor == lone_ ? lone_name_ : tensor.name);
  }
  std::set<std::string> others;
  for (const TensorFile& shard : shards_) {
    const StoredTensor* twin = lone_ != nullptr ? source_in(shard, lone_name_).tensor : nullptr;
    for (const StoredTensor& tensor : shard.tensors()) {
      if (&tensor != twin && reference_.find(tensor.name) == nullptr && is_chosen(tensor.name) &&
          others.insert(tensor.name).second)
        admit(tensor.name);
    }
  }
  // Files with no name in common are from different jobs, and would only be one long list of missing
  // gradients.
  const auto is_shared = [&](const std::string& name) {
    return (lone_ != nullptr && name == lone_name_ && has_value(source_in(shards_.front(), name))) ||
           (reference_.find(name) != nullptr && shards_.front().find(name) != nullptr);
  };
  if (std::ranges::any_of(names_, is_shared) || (!names_.empty() && !request_->tensors.empty())) return;
  throw InputError(
      fmt::format("{} and {} have no tensor in common.", reference_.label(), shards_.front().label()),
      fmt::format("Dump the same names in both runs. The former has {}, and the latter has {}.",
                  fmt::join(names_in(reference_), ", "), fmt::join(names_in(shards_.front()), ", ")));
}

void DumpSet::admit(const std::string& name) {
  const Entry found = entry(name);
  const std::vector<Source> values = found.values();
  const bool is_optional = names_gradient(name) || names_parameter(name);
  if (values.empty() && !is_optional) return;
  for (const auto& [file, tensor] : values) file->require_readable(*tensor);
  if (found.is_number()) {
    const bool is_wanted = !names_setting(name) || std::ranges::count(request_->tensors, name) > 0;
    return (is_wanted && has_value(found.reference) && values.size() > 1 ? names_ : passed_over_)
        .push_back(name);
  }
  // Only torch.save can say None, so elsewhere a gradient that does not exist is simply left out.
  const auto require_listed = [&](const Source& source) {
    if (!has_value(source) && !is_optional && source.file->find(name) == nullptr)
      refuse_absent(name, *values.front().file, *source.file);
  };
  require_listed(found.reference);
  std::ranges::for_each(found.shards, require_listed);
  names_.push_back(name);
}

void DumpSet::match_control(const std::string& path) {
  constexpr const char* kRemedy = "Give --control a second CP 1 run on the same batch, in a wider type.";
  const auto is_it = [&](const std::string& other) { return is_same_file(path, other); };
  if (is_it(request_->reference) || std::ranges::any_of(request_->shards, is_it))
    throw InputError(fmt::format("{} is both the control and a file under test.", path), kRemedy);
  const TensorFile& file = control_.emplace(path, "", &reference_);
  for (const std::string& name : names_) {
    const StoredTensor* reference = source_in(reference_, name).tensor;
    const StoredTensor* own = source_in(file, name).tensor;
    if (reference == nullptr || (own == nullptr && reference->form == Form::number)) continue;
    if (own == nullptr) refuse_absent(name, reference_, file);
    file.require_readable(*own);
    if (own->shape != reference->shape && (own->elements() != 1 || reference->elements() != 1)) {
      throw InputError(fmt::format("{} is {} in the reference, and {} in {}.", quote(name), reference->shape,
                                   own->shape, path),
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

}  // namespace cplab::diff
