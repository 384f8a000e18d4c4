#pragma once

#include <ATen/core/Tensor.h>
#include <nlohmann/json.hpp>

#include <optional>
#include <string>

/// A value that is sent between processes, encoded as CBOR. A struct needs
/// NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE. Every process runs the same build, so the format can change freely.
namespace cplab {

using Serialized = nlohmann::json;

std::string serialize(const Serialized& serialized);
Serialized deserialize(const std::string& bytes);

}  // namespace cplab

/// Only CPU tensors and undefined tensors can be serialized.
template <>
struct nlohmann::adl_serializer<at::Tensor> {
  static void to_json(json& serialized, const at::Tensor& tensor);
  static void from_json(const json& serialized, at::Tensor& tensor);
};

template <class Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  template <class Json>
  static void to_json(Json& serialized, const std::optional<Value>& value) {
    serialized = value ? Json(*value) : Json();
  }

  template <class Json>
  static void from_json(const Json& serialized, std::optional<Value>& value) {
    value = serialized.is_null() ? std::nullopt : std::optional(serialized.template get<Value>());
  }
};
