#include "verify/diff/parameter_shards.hpp"

#include <algorithm>
#include <numeric>
#include <span>

namespace cplab::diff {
namespace {

/// Optimisers align each rank's part of a flat buffer to as many elements as this.
constexpr int64_t kLargestAlignment = 128;

bool holds_nothing(const Source& shard) {
  return shard.tensor == nullptr || shard.tensor->elements() == 0;
}

/// Returns the one axis along which shards differ from the reference.
std::optional<int64_t> shortened_axis(const std::vector<int64_t>& shape, const std::vector<Source>& shards) {
  std::optional<int64_t> found;
  for (const Source& shard : shards) {
    if (holds_nothing(shard)) continue;
    if (shard.tensor->shape.size() != shape.size() || shape.empty()) return std::nullopt;
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (shard.tensor->shape[axis] == shape[axis]) continue;
      if (found.value_or(axis) != axis) return std::nullopt;
      found = axis;
    }
  }
  return found.value_or(0);
}

bool cover(std::span<const int64_t> sizes, int64_t length, int64_t alignment) {
  const int64_t total = std::reduce(sizes.begin(), sizes.end());
  if (total <= length) return total == length;
  const int64_t size = sizes.front();
  return sizes.size() > 1 && std::ranges::count(sizes, size) == std::ssize(sizes) &&
         (total - length < size || size <= round_up(ceil_div(length, std::ssize(sizes)), alignment));
}

}  // namespace

std::optional<ParameterShards> parameter_shards_of(const dumps::StoredTensor& reference,
                                                   const std::vector<Source>& shards) {
  const auto is_whole = [&](const Source& shard) {
    return shard.tensor != nullptr && shard.tensor->shape == reference.shape;
  };
  if (reference.elements() == 0 || std::ranges::all_of(shards, is_whole)) return std::nullopt;
  const bool is_flat = std::ranges::all_of(
      shards, [](const Source& shard) { return holds_nothing(shard) || shard.tensor->shape.size() == 1; });
  const std::optional<int64_t> axis = is_flat ? 0 : shortened_axis(reference.shape, shards);
  if (!axis) return std::nullopt;
  const int64_t length = is_flat ? reference.elements() : reference.shape[*axis];
  std::vector<int64_t> sizes;
  for (const Source& shard : shards) sizes.push_back(holds_nothing(shard) ? 0 : shard.tensor->shape[*axis]);
  const auto cp = static_cast<int>(sizes.size());
  // Much padding looks like a second copy, so it is tried last.
  for (const int64_t alignment : {int64_t{1}, is_flat ? kLargestAlignment : 1}) {
    for (int ranks = cp; ranks >= 1; --ranks) {
      const auto is_copy = [&](Range group) {
        return cover(std::span(sizes).subspan(group.begin, group.count), length, alignment);
      };
      if (cp % ranks == 0 && std::ranges::all_of(ranges_of(cp, ranks), is_copy))
        return ParameterShards{*axis, is_flat, ranks};
    }
  }
  return std::nullopt;
}

std::vector<Matrix> whole_copies(const ParameterShards& how, const Matrix& reference,
                                 const std::vector<Source>& shards, bool as_integers) {
  std::vector<Matrix> copies;
  for (const Range group : ranges_of(std::ssize(shards), how.ranks_per_copy)) {
    std::vector<Source> parts(shards.begin() + group.begin, shards.begin() + group.end());
    std::erase_if(parts, holds_nothing);
    if (how.is_flat) {
      copies.push_back(unflattened(parts, reference.rows(), reference.columns(), as_integers));
      continue;
    }
    std::vector<Matrix> blocks;
    for (const Source& part : parts) blocks.push_back(matrix_of(part, how.axis, as_integers));
    copies.push_back(stacked(blocks).narrowed({0, reference.rows()}));
  }
  return copies;
}

}  // namespace cplab::diff
