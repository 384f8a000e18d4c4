#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <map>
#include <memory>

#include "verify/dumps/stored.hpp"

namespace caffe2::serialize {
class PyTorchStreamReader;
}

namespace cplab::dumps {

using TensorMap = std::map<std::string, at::Tensor, std::less<>>;

/// A safetensors, .npy or torch.save file, told apart by its contents. Tensors are read one at a time, onto
/// the CPU. Errors are InputErrors that begin with `label`, by default the path.
class TensorFile {
 public:
  explicit TensorFile(const std::filesystem::path& path, const std::string& label = "");

  const std::string& label() const { return label_; }
  const std::vector<StoredTensor>& tensors() const { return tensors_; }
  const std::vector<std::string>& floats() const { return floats_; }  ///< See PickleIndex::floats.

  /// Returns null if the file has no tensor of this name.
  const StoredTensor* find(std::string_view name) const;

  at::Tensor load(const StoredTensor& stored) const;
  TensorMap load_all() const;

 private:
  void index(const std::filesystem::path& path);
  void index_archive(const std::filesystem::path& path);

  std::string label_;
  Bytes bytes_;
  std::shared_ptr<caffe2::serialize::PyTorchStreamReader> archive_;
  std::vector<StoredTensor> tensors_;
  std::vector<std::string> floats_;
  std::map<std::string, size_t, std::less<>> places_;
};

/// Writes the tensors as a safetensors file, and throws a MachineError if it cannot.
void write_safetensors(const std::filesystem::path& path, const TensorMap& tensors);

}  // namespace cplab::dumps
