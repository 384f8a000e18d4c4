#pragma once

#include <optional>
#include <string>
#include <vector>

#include "verify/diff/diff.hpp"
#include "verify/dumps/tensor_file.hpp"

namespace cplab::diff {

/// One tensor as the files have it.
struct Entry {
  std::string name;
  const dumps::StoredTensor* reference;
  std::vector<const dumps::StoredTensor*> shards;
  const dumps::StoredTensor* control = nullptr;

  /// The axis of its tokens. None for a replicated one.
  std::optional<int64_t> axis;
  bool is_gathered = false;  ///< It has tokens, and each file has them all.
  Documents documents;
};

/// The files of a request, with their tensors matched by name and shape. It reads no values but `cu_seqlens`.
class DumpSet {
 public:
  /// Throws an InputError unless they belong together.
  explicit DumpSet(const Request& request);
  DumpSet(const DumpSet&) = delete;
  DumpSet& operator=(const DumpSet&) = delete;

  const dumps::TensorFile& reference() const { return reference_; }
  const std::vector<dumps::TensorFile>& shards() const { return shards_; }
  const std::optional<dumps::TensorFile>& control() const { return control_; }
  const std::vector<Entry>& entries() const { return entries_; }
  int cp() const { return cp_; }

  /// The placement of an entry that has an axis: by the request's scheme, or else by one that fits its sizes.
  std::pair<Scheme, Placement> placement_of(const Entry& entry) const;

  /// None if an axis of that length cannot be the pack's.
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
