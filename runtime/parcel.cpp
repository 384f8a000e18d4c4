#include "runtime/parcel.hpp"

#include <ATen/ATen.h>

#include <algorithm>

namespace cplab {

std::string seal(const Parcel& parcel) {
  std::string bytes;
  Parcel::to_cbor(parcel, bytes);
  return bytes;
}

Parcel unseal(const std::string& bytes) {
  return Parcel::from_cbor(bytes);
}

}  // namespace cplab

void nlohmann::adl_serializer<at::Tensor>::to_json(json& parcel, const at::Tensor& tensor) {
  if (!tensor.defined()) return;
  TORCH_CHECK(tensor.is_cpu(), "only a CPU tensor can go into a parcel");
  const at::Tensor dense = tensor.contiguous();
  const auto* bytes = static_cast<const uint8_t*>(dense.const_data_ptr());
  parcel["dtype"] = dense.scalar_type();
  parcel["shape"] = dense.sizes().vec();
  parcel["bytes"] = json::binary(std::vector(bytes, bytes + dense.nbytes()));
}

void nlohmann::adl_serializer<at::Tensor>::from_json(const json& parcel, at::Tensor& tensor) {
  if (parcel.is_null()) return;
  tensor =
      at::empty(parcel.at("shape").get<std::vector<int64_t>>(), parcel.at("dtype").get<at::ScalarType>());
  const json::binary_t& bytes = parcel.at("bytes").get_binary();
  TORCH_CHECK(bytes.size() == tensor.nbytes(), "a parcel's tensor is damaged");
  std::ranges::copy(bytes, static_cast<uint8_t*>(tensor.data_ptr()));
}
