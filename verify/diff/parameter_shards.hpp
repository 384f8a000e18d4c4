#pragma once

#include <optional>
#include <vector>

#include "verify/diff/stored_matrix.hpp"

/// FSDP and ZeRO shard a parameter and its gradient over the CP ranks too. Each rank then has one block of
/// its rows, or of its flattened elements, and none of them are tokens.
namespace cplab::diff {

struct ParameterShards {
  int64_t axis = 0;
  bool is_flat = false;  ///< Whether the shards have one axis, whatever the parameter's shape.
  int ranks_per_copy =
      1;  ///< This is below the CP size under hybrid sharding, where groups of ranks repeat it.
};

/// Returns how the shards make up the reference, if their shapes do. They may be uneven, empty or None, and
/// may be padded at the end to one size.
std::optional<ParameterShards> parameter_shards_of(const dumps::StoredTensor& reference,
                                                   const std::vector<Source>& shards);

/// Puts the shards together. Each copy is viewed as `matrix_of` views the reference along `how.axis`.
std::vector<Matrix> whole_copies(const ParameterShards& how, const Matrix& reference,
                                 const std::vector<Source>& shards, bool as_integers);

}  // namespace cplab::diff
