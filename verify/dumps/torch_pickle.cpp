// torch.save pickles a tensor as a call, _rebuild_tensor_v2(storage, offset, shape, strides, ...), whose
// storage is ("storage", its type, the key of its record, its device, its size).
#include <fmt/format.h>

#include <set>

#include "support/error.hpp"
#include "support/limits.hpp"
#include "verify/dumps/pickle.hpp"
#include "verify/dumps/stored.hpp"

namespace cplab::dumps {
namespace {

using Value = Pickle::Value;
using Kind = Value::Kind;

constexpr const char* kRemedy = "Write a dictionary of plain tensors with torch.save.";
constexpr int64_t kMostVisits = int64_t{1} << 22;  // Shared values can unfold into any number.
constexpr size_t kMostTensors = 100'000;
constexpr size_t kMostFloats = 5;
constexpr size_t kLongestPath = 1000;

[[noreturn]] void refuse_tensor() {
  throw InputError("its pickle describes a tensor in an unknown way.", kRemedy);
}

const Value& item(const Value* list, size_t index, std::optional<Kind> kind = std::nullopt) {
  if (list == nullptr || index >= list->items.size() || (kind && list->items[index]->kind != kind))
    refuse_tensor();
  return *list->items[index];
}

std::vector<int64_t> integers(const Value& list) {
  if (list.items.size() > limits::kFileLevels) refuse_tensor();
  std::vector<int64_t> values;
  for (size_t i = 0; i < list.items.size(); ++i) values.push_back(item(&list, i, Kind::integer).number);
  return values;
}

StoredTensor tensor_of(const std::string& name, std::string_view function, const Value* arguments) {
  const Value* storage = item(arguments, 0, Kind::persistent).arguments;
  // The third version is for newer types, such as FP8, and names them apart from an untyped storage.
  const Value& type =
      function.ends_with("v3") ? item(arguments, 6, Kind::global) : item(storage, 1, Kind::global);
  StoredTensor tensor{.name = name, .type = std::string(type.text)};
  tensor.element = element_spelt(
      tensor.type, {"torch.BoolStorage", "torch.ByteStorage", "torch.CharStorage", "torch.ShortStorage",
                    "torch.IntStorage", "torch.LongStorage", "torch.HalfStorage", "torch.BFloat16Storage",
                    "torch.FloatStorage", "torch.DoubleStorage"});
  tensor.storage = item(storage, 2, Kind::text).text.substr(0, kLongestPath);
  const int64_t first = item(arguments, 1, Kind::integer).number;
  if (first < 0 || first > INT64_MAX / 8) refuse_tensor();
  tensor.offset = first * size_of(tensor.element.value_or(Element::uint8));
  tensor.shape = integers(item(arguments, 2, Kind::list));
  tensor.strides = integers(item(arguments, 3, Kind::list));
  return tensor;
}

class Finder {
 public:
  std::vector<StoredTensor> tensors;
  std::vector<std::string> floats;

  void visit(const Value& value, const std::string& path) {
    if (++visits_ > kMostVisits || tensors.size() > kMostTensors || path.size() > kLongestPath ||
        open_.size() > limits::kFileLevels) {
      throw InputError("it holds too many values, or nests them too deeply.", kRemedy);
    }
    if (value.kind == Kind::real && floats.size() < kMostFloats) floats.push_back(path);
    if (!open_.insert(&value).second) return;  // It holds itself.
    if (value.kind != Kind::object || !visit_call(value.text, value.arguments, path))
      visit_parts(value, path);
    open_.erase(&value);
  }

 private:
  /// Returns whether it is one that makes a tensor.
  bool visit_call(std::string_view function, const Value* arguments, const std::string& path) {
    if (function == "torch._tensor._rebuild_from_type_v2") {  // A subclass, or a tensor with attributes.
      const std::string_view inner = item(arguments, 0).text;
      return inner != function && visit_call(inner, &item(arguments, 2), path);
    }
    if (function.starts_with("torch._utils._rebuild_parameter")) {
      visit(item(arguments, 0), path);
    } else if (function.starts_with("torch._utils._rebuild_tensor")) {
      tensors.push_back(tensor_of(path, function, arguments));
    } else if (function.starts_with("torch._utils._rebuild_") ||
               function.ends_with("multiarray._reconstruct")) {
      // Sparse, quantised, a DTensor or NumPy's: listed, so that it is not passed over in silence.
      tensors.push_back({.name = path, .type = std::string(function.substr(0, kLongestPath))});
    } else {
      return false;
    }
    return true;
  }

  void visit_parts(const Value& value, const std::string& path) {
    const std::string prefix = path.empty() ? "" : path + ".";
    const size_t step = value.is_keyed ? 2 : 1;
    for (size_t i = 0; i + step <= value.items.size(); i += step) {
      const Value& key = *value.items[i];
      std::string name = std::to_string(value.is_keyed && key.kind == Kind::integer ? key.number : i / step);
      if (value.is_keyed && key.kind == Kind::text) name = key.text.substr(0, kLongestPath + 1);
      visit(*value.items[i + step - 1], prefix + name);
    }
    if (value.kind == Kind::object) visit(*value.arguments, path);  // A named tuple's.
    if (value.state != nullptr) visit(*value.state, path);
  }

  std::set<const Value*> open_;
  int64_t visits_ = 0;
};

}  // namespace

PickleIndex index_torch_pickle(std::string_view pickle) {
  const Pickle parsed(pickle);
  Finder finder;
  finder.visit(parsed.root(), "");
  std::set<std::string_view> names;
  for (const StoredTensor& tensor : finder.tensors) {
    if (!names.insert(tensor.name).second)
      throw InputError(fmt::format("two of its tensors have the path {}.", quote(tensor.name)), kRemedy);
  }
  return {std::move(finder.tensors), std::move(finder.floats)};
}

}  // namespace cplab::dumps
