#include "support/aliases.hpp"

#include <algorithm>
#include <vector>

namespace cplab {

std::string_view canonical_name(std::string_view name) {
  // Each row is one of cplab's names, followed by its other spellings.
  static const std::vector<std::vector<std::string_view>> spellings{
      {"bfloat16", "bf16", "torch.bfloat16"},
      {"float16", "fp16", "f16", "half", "torch.float16", "torch.half"},
      {"float32", "fp32", "f32", "float", "single", "torch.float32", "torch.float"},
      {"float64", "fp64", "f64", "double", "torch.float64", "torch.double"},
      {"ring", "p2p"},
      {"all-gather", "allgather"},
      {"all-to-all", "a2a", "alltoall", "all2all", "ulysses"},
      {"hierarchical", "a2a+p2p", "usp"},
  };
  for (const auto& row : spellings) {
    if (std::ranges::find(row, name) != row.end()) return row.front();
  }
  return name;
}

}  // namespace cplab
