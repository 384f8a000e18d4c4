#pragma once

#include <optional>
#include <string>
#include <vector>

#include "verify/diff/diff.hpp"
#include "verify/dumps/tensor_file.hpp"

namespace cplab::diff {

/// One named tensor, with its place in each of the files.
struct Entry {
  std::string name;
  const dumps::StoredTensor* reference;
  std::vector<const dumps::StoredTensor*> shards;
  const dumps::StoredTensor* control = nullptr;

  /// The axis of its tokens. A replicated tensor has none.
  std::optional<int64_t> axis;
  bool is_gathered = false;  ///< Whether it has a token axis, and yet each file holds all of the tokens.
  Documents documents;
};

/// The files of a request, with their tensors matched by name and shape. The only values that it reads are
/// those of `cu_seqlens`.
class DumpSet {
 public:
  /// Throws an InputError unless the files belong together.
  explicit DumpSet(const Request& request);
  DumpSet(const DumpSet&) = delete;
  DumpSet& operator=(const DumpSet&) = delete;

  const dumps::TensorFile& reference() const { return reference_; }
  const std::vector<dumps::TensorFile>& shards() const { return shards_; }
  const std::optional<dumps::TensorFile>& control() const { return control_; }
  const std::vector<Entry>& entries() const { return entries_; }
  int cp() const { return cp_; }

  /// Returns where the tokens of a sharded entry should be. It uses the request's scheme if the shards' sizes
  /// fit that, and otherwise another scheme that they fit.
  std::pair<Scheme, Placement> placement_of(const Entry& entry) const;

  /// Returns the documents along an axis of this length, or nothing if the length does not match the pack.
  std::optional<Documents> documents_along(int64_t length) const;

 private:
  void match_names();
  void match_control(const std::string& path);
  void find_packing();
  void find_axis(Entry& entry) const;

  const Request* request_;
  dumps::TensorFile reference_;
  std::vector<dumps::TensorFile> shards_;
  std::optional<dumps::TensorFile> control_;
  int cp_;
  std::optional<Packing> packing_;
  std::vector<Entry> entries_;
};

}  // namespace cplab::diff
