#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "verify/diff/diff.hpp"
#include "verify/diff/stored_matrix.hpp"

namespace cplab::diff {

/// One name, with what each of the files has under it.
struct Entry {
  std::string name;
  Source reference;
  std::vector<Source> shards;
  Source control;

  /// Returns those of the reference and the shards that have a value.
  std::vector<Source> values() const;

  /// Returns whether some file holds it as a Python number, or as a list of them.
  bool is_number() const;
};

/// The files of a request, with their tensors matched by name. The only values that it reads are those of
/// `cu_seqlens`.
class DumpSet {
 public:
  /// Throws an InputError unless the files' names belong together.
  explicit DumpSet(const Request& request);
  DumpSet(const DumpSet&) = delete;
  DumpSet& operator=(const DumpSet&) = delete;

  const Request& request() const { return *request_; }
  const dumps::TensorFile& reference() const { return reference_; }
  const std::deque<dumps::TensorFile>& shards() const { return shards_; }
  int cp() const { return cp_; }

  /// Returns the names to compare, in the order of the reference.
  const std::vector<std::string>& names() const { return names_; }
  Entry entry(const std::string& name) const;

  /// Returns the Python numbers that are left out, because they describe the run or only one side has them.
  const std::vector<std::string>& passed_over() const { return passed_over_; }

  const std::optional<Packing>& packing() const { return packing_; }

  /// Returns the documents along an axis of this length, or nothing if the length does not match the pack.
  std::optional<Documents> documents_along(int64_t length) const;

 private:
  bool is_chosen(const std::string& name) const;
  Source source_in(const dumps::TensorFile& file, const std::string& name) const;
  void match_names();
  void admit(const std::string& name);
  void match_control(const std::string& path);
  void find_packing();

  const Request* request_;
  dumps::TensorFile reference_;
  std::deque<dumps::TensorFile> shards_;
  std::optional<dumps::TensorFile> control_;
  int cp_;
  std::optional<Packing> packing_;
  std::vector<std::string> names_;
  std::vector<std::string> passed_over_;

  /// If the reference has a single tensor to compare, this is it, and `lone_name_` is what it is called.
  const dumps::StoredTensor* lone_ = nullptr;
  std::string lone_name_;
};

}  // namespace cplab::diff
