// After the magic and a version comes the length of a Python literal, such as
// {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }, and then the data.
#include <re2/re2.h>

#include "support/error.hpp"
#include "verify/dumps/stored.hpp"

namespace cplab::dumps {

StoredTensor index_npy(const Bytes& file) {
  constexpr int64_t kLengthAt = 8;
  const int64_t length_bytes = file.header(6, 1)[0] == 1 ? 2 : 4;
  const std::string header =
      file.header(kLengthAt + length_bytes, little_endian(file.header(kLengthAt, length_bytes)));

  static const RE2 kType(R"('descr': *'([<>|=])(\w+)')");
  static const RE2 kOrder(R"('fortran_order': *(True|False))");
  static const RE2 kShape(R"('shape': *\(((?:\d{1,18}, *)*\d{0,18})\))");
  StoredTensor tensor{.offset = kLengthAt + length_bytes + std::ssize(header)};
  std::string byte_order;
  std::string is_fortran;
  std::string sizes;
  if (!RE2::PartialMatch(header, kType, &byte_order, &tensor.type) ||
      !RE2::PartialMatch(header, kOrder, &is_fortran) || !RE2::PartialMatch(header, kShape, &sizes)) {
    throw InputError("its header is not that of a plain array: " + quote(trim(header)) + ".",
                     "Save an array of numbers with numpy.save.");
  }
  if (tensor.type == "O") {
    throw InputError("it holds Python objects, which only running code could read.",
                     "Save one array to a file, or a dictionary with torch.save.");
  }
  tensor.element = element_spelt(
      tensor.type, {"b1", "u1", "i1", "i2", "i4", "i8", "f2", "", "f4", "f8", "u2", "u4", "u8"});
  tensor.is_big_endian = byte_order == ">";
  for (const std::string_view size : split(sizes, ',')) {
    if (!trim(size).empty()) tensor.shape.push_back(std::stoll(std::string(size)));
  }
  tensor.strides = dense_strides(tensor.shape, is_fortran == "False");
  tensor.require_within(file.size);
  return tensor;
}

}  // namespace cplab::dumps
