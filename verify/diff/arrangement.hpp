#pragma once

#include <optional>
#include <set>

#include "verify/diff/cut.hpp"
#include "verify/diff/dump_set.hpp"
#include "verify/diff/parameter_shards.hpp"

namespace cplab::diff {

/// How the ranks' tensors of one name make up the reference. With neither `axis` nor `parameter`, each rank
/// has a whole copy. With both, the shapes and the name fit both readings, and the values must decide.
struct Arrangement {
  std::optional<int64_t> axis;  ///< The axis of its tokens.
  bool is_gathered = false;     ///< Whether it has a token axis, and yet each file holds all of the tokens.
  Documents documents;
  Scheme
      scheme;  ///< The request's scheme if the shards' sizes fit that, and otherwise another that they fit.
  Cut placement;

  std::optional<ParameterShards> parameter;
  bool prefers_parameter = false;  ///< Which reading is taken if the values fit neither better.

  bool is_absent = false;  ///< Whether a file lacks it, so that there are no values to compare.
};

/// Works out arrangements from shapes and names. It reads no values.
class Arranger {
 public:
  explicit Arranger(const DumpSet& files);

  /// Throws an InputError if the shards cannot make up the reference. For a list of Python numbers, which may
  /// be anything, it returns nothing instead.
  std::optional<Arrangement> arrange(const Entry& entry) const;

 private:
  Arrangement as_tokens(const Entry& entry) const;
  std::optional<int64_t> token_axis(const Entry& entry) const;
  void place_tokens(const Entry& entry, Arrangement& arrangement) const;

  const DumpSet* files_;
  std::set<int64_t> sequence_lengths_;  // The lengths of the axes that surely hold tokens.
  bool has_flat_shards_ = false;
};

}  // namespace cplab::diff
