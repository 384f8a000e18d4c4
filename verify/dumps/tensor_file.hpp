#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <map>
#include <memory>

#include "verify/dumps/read_plan.hpp"
#include "verify/dumps/stored.hpp"

namespace caffe2::serialize {
class PyTorchStreamReader;
}

namespace cplab::dumps {

using TensorMap = std::map<std::string, at::Tensor, std::less<>>;

/// A safetensors, .npy or torch.save file, told apart by its contents. Tensors are read onto the CPU, whole
/// or in parts, and the file is never mapped. Errors are InputErrors that begin with `label`, by default the
/// path.
class TensorFile {
 public:
  /// If `like` lists the same tensors, as another rank's file usually does, the two share one list.
  explicit TensorFile(const std::filesystem::path& path, const std::string& label = "",
                      const TensorFile* like = nullptr);

  const std::string& label() const { return label_; }

  /// Returns all that the file holds, including its Python numbers and Nones.
  const std::vector<StoredTensor>& tensors() const { return index_->tensors; }

  /// Returns null if the file has nothing of this name.
  const StoredTensor* find(std::string_view name) const;

  /// Throws, with what to save instead, unless the tensor can be loaded.
  void require_readable(const StoredTensor& stored) const;

  /// These read one of `tensors()`, or a view that lies within it.
  at::Tensor load(const StoredTensor& stored) const;
  at::Tensor load(const StoredTensor& stored, const View& view) const;

  /// Reads every tensor, and leaves out the Python numbers and Nones.
  TensorMap load_all() const;

 private:
  struct Index {
    std::vector<StoredTensor> tensors;
    std::vector<const StoredTensor*> by_name;
  };

  std::vector<StoredTensor> index(const std::filesystem::path& path);
  std::vector<StoredTensor> index_archive(const std::filesystem::path& path);

  /// Returns the bytes from whose start the tensor's offset counts.
  Bytes bytes_of(const StoredTensor& stored) const;

  std::string label_;
  Bytes bytes_;
  std::shared_ptr<const Index> index_;
  std::string numbers_;
  std::vector<int64_t> record_starts_;  // For each tensor of an archive, where its record lies in the file.
  std::shared_ptr<caffe2::serialize::PyTorchStreamReader> archive_;  // It is kept only to decompress records.
};

/// Writes the tensors as a safetensors file, and throws a MachineError if it cannot.
void write_safetensors(const std::filesystem::path& path, const TensorMap& tensors);

}  // namespace cplab::dumps
