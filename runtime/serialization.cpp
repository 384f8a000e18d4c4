#include "runtime/serialization.hpp"

#include <ATen/ATen.h>

#include <algorithm>

namespace cplab {

std::string serialize(const Serialized& serialized) {
  std::string bytes;
  Serialized::to_cbor(serialized, bytes);
  return bytes;
}

Serialized deserialize(const std::string& bytes) {
  return Serialized::from_cbor(bytes);
}

}  // namespace cplab

void nlohmann::adl_serializer<at::Tensor>::to_json(json& serialized, const at::Tensor& tensor) {
  if (!tensor.defined()) return;
  TORCH_CHECK(tensor.is_cpu(), "only a CPU tensor can be serialized");
  const at::Tensor dense = tensor.contiguous();
  const auto* bytes = static_cast<const uint8_t*>(dense.const_data_ptr());
  serialized["dtype"] = dense.scalar_type();
  serialized["shape"] = dense.sizes().vec();
  serialized["bytes"] = json::binary(std::vector(bytes, bytes + dense.nbytes()));
}

void nlohmann::adl_serializer<at::Tensor>::from_json(const json& serialized, at::Tensor& tensor) {
  if (serialized.is_null()) return;
  tensor = at::empty(serialized.at("shape").get<std::vector<int64_t>>(),
                     serialized.at("dtype").get<at::ScalarType>());
  const json::binary_t& bytes = serialized.at("bytes").get_binary();
  TORCH_CHECK(bytes.size() == tensor.nbytes(), "a serialized tensor is damaged");
  std::ranges::copy(bytes, static_cast<uint8_t*>(tensor.data_ptr()));
}
