#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/names.hpp"

/// Where the tensors of a file lie. Nothing here runs code from a file or needs LibTorch, and every error is
/// an InputError that leaves naming the file to the caller.
namespace cplab::dumps {

enum class Element { boolean, uint8, int8, int16, int32, int64, float16, bfloat16, float32, float64 };
inline Names names_of(Element /*tag*/) {
  return {"bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"};
}

int64_t size_of(Element element);

/// The element that a format spells `text`, given its `spellings` in the enumerators' order.
std::optional<Element> element_spelt(std::string_view text, const Names& spellings);

struct StoredTensor {
  std::string name;                ///< Empty for a file that is just one tensor.
  std::string type;                ///< As the file spells it.
  std::optional<Element> element;  ///< None for a type that cannot be read, which spoils no other tensor.
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;  ///< In elements.
  std::string storage;           ///< Its record, in an archive.
  int64_t offset = 0;            ///< In bytes, from the start of that record or of the file.
  bool is_big_endian = false;

  /// From its first byte to the end of its last. Throws if its shape or strides are negative or absurd.
  int64_t span_bytes() const;

  /// Throws unless all of it lies in the first `bytes` of its record or file.
  void require_within(int64_t bytes) const;
};

/// With the last axis adjacent in memory, or else the first.
std::vector<int64_t> dense_strides(const std::vector<int64_t>& shape, bool last_is_adjacent = true);

/// A file that is read in pieces, since its tensors may not fit in memory together.
struct Bytes {
  int64_t size = 0;
  std::function<void(int64_t offset, int64_t count, char* into)> copy;

  /// Throws if the file ends first, or `count` is past the limit for a header.
  std::string header(int64_t offset, uint64_t count) const;
};

uint64_t little_endian(std::string_view bytes);

std::vector<StoredTensor> index_safetensors(const Bytes& file);
StoredTensor index_npy(const Bytes& file);

struct PickleIndex {
  std::vector<StoredTensor> tensors;
  std::vector<std::string> floats;  ///< The paths of the first few Python floats, which are not read.
};

/// From the data.pkl of an archive that torch.save wrote. Nested tensors are named by their paths: "grads.0".
PickleIndex index_torch_pickle(std::string_view pickle);

}  // namespace cplab::dumps
