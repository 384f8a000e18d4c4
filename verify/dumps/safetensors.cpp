// Eight bytes give the length of a JSON header, which gives each tensor's place in the data after it.
#include "verify/dumps/safetensors.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/arithmetic.hpp"
#include "support/error.hpp"
#include "support/json_fields.hpp"

namespace cplab::dumps {
namespace {

constexpr int64_t kPrefix = 8;

Names spellings() {
  return {"BOOL", "U8", "I8", "I16", "I32", "I64", "F16", "BF16", "F32", "F64", "U16", "U32", "U64"};
}

StoredTensor entry_of(const Field& field, int64_t data_start) {
  StoredTensor tensor{.name = field.path(), .type = field.at("dtype").text()};
  tensor.element = element_spelt(tensor.type, spellings());
  tensor.shape = field.at("shape").integers(0, INT64_MAX);
  tensor.strides = dense_strides(tensor.shape);
  const std::vector<int64_t> ends = field.at("data_offsets").integers(0, INT64_MAX / 2);
  if (ends.size() != 2 || (tensor.element && ends[1] - ends[0] != tensor.span_bytes())) {
    throw InputError(
        fmt::format("the data_offsets of {} do not fit its shape, {}.", quote(tensor.name), tensor.shape),
        "Write it again, with safetensors' own save_file.");
  }
  tensor.offset = data_start + ends[0];
  return tensor;
}

}  // namespace

std::vector<StoredTensor> index_safetensors(const Bytes& file) {
  const std::string text = file.header(kPrefix, little_endian(file.header(0, kPrefix)));
  const Json header = reading("its header", [&] { return parse_json(text); });
  if (!header.is_object()) throw InputError("its header is not a JSON object.", "Write it again.");
  std::vector<StoredTensor> tensors;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    tensors.emplace_back(entry_of(Field(entry, name), kPrefix + std::ssize(text))).require_within(file.size);
  }
  return tensors;
}

std::string safetensors_header(const std::vector<StoredTensor>& tensors) {
  Json header = Json::object();
  int64_t offset = 0;
  for (const StoredTensor& tensor : tensors) {
    header[tensor.name] = {{"dtype", spellings().at(static_cast<size_t>(tensor.element.value()))},
                           {"shape", tensor.shape},
                           {"data_offsets", {offset, offset + tensor.span_bytes()}}};
    offset += tensor.span_bytes();
  }
  std::string text = one_line(header);
  text.resize(round_up(std::ssize(text), kPrefix), ' ');
  std::string prefix;
  for (size_t i = 0; i < kPrefix; ++i) prefix += static_cast<char>(text.size() >> (8 * i));
  return prefix + text;
}

}  // namespace cplab::dumps
