#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace cplab::dumps {

/// A Python pickle as inert data: where Python would import and call something, this notes the name and the
/// arguments. LibTorch's own unpickler cannot read an OrderedDict, and so no state_dict.
class Pickle {
 public:
  /// Values may be shared, and may hold themselves.
  struct Value {
    enum class Kind {
      other,       ///< None or bytes.
      real,        ///< A float, whose value is not kept.
      integer,     ///< `number`
      text,        ///< `text`
      list,        ///< Or a tuple: `items`.
      dictionary,  ///< `items` are keys and values in turn.
      global,      ///< `text` is "module.name".
      object,      ///< The call of `text` with `arguments`. Any `items` were added as to its `holds`.
      persistent   ///< What is stored outside the pickle, as `arguments` say.
    };

    Kind kind = Kind::other;
    int64_t number = 0;
    std::string_view text;
    std::vector<const Value*> items;
    const Value* arguments = nullptr;
    const Value* state = nullptr;  ///< An object's attributes.
    bool is_keyed = false;         ///< Of an object: its items are a dictionary's.
  };

  /// `bytes` must outlive this. Throws an InputError.
  explicit Pickle(std::string_view bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const Value& root() const { return *root_; }

 private:
  class Machine;

  std::deque<Value> values_;
  std::deque<std::string> names_;
  const Value* root_ = nullptr;
};

}  // namespace cplab::dumps
