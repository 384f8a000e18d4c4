#pragma once

#include <ATen/core/Tensor.h>
#include <nlohmann/json.hpp>

#include <optional>
#include <string>

/// Values on their way between processes, as CBOR. A struct needs NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE. Every
/// process runs the same build, so this format is nobody else's concern.
namespace cplab {

using Parcel = nlohmann::json;

std::string seal(const Parcel& parcel);
Parcel unseal(const std::string& bytes);

}  // namespace cplab

/// A tensor is on the CPU, or undefined.
template <>
struct nlohmann::adl_serializer<at::Tensor> {
  static void to_json(json& parcel, const at::Tensor& tensor);
  static void from_json(const json& parcel, at::Tensor& tensor);
};

template <class Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  template <class Json>
  static void to_json(Json& parcel, const std::optional<Value>& value) {
    parcel = value ? Json(*value) : Json();
  }

  template <class Json>
  static void from_json(const Json& parcel, std::optional<Value>& value) {
    value = parcel.is_null() ? std::nullopt : std::optional(parcel.template get<Value>());
  }
};
