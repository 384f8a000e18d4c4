// The opcodes are those of Python's pickletools, for protocols 2 to 5.
#include "verify/dumps/pickle.hpp"

#include <fmt/format.h>

#include <map>
#include <utility>

#include "support/error.hpp"
#include "verify/dumps/stored.hpp"

namespace cplab::dumps {

class Pickle::Machine {
 public:
  Machine(Pickle& pickle, std::string_view bytes) : pickle_(&pickle), rest_(bytes) {}

  const Value* run() {
    while (true) {
      const auto code = static_cast<unsigned char>(take(1)[0]);
      if (code == '.') return pop();
      if (!reads_scalar(code) && !builds_container(code) && !notes_call(code) && !keeps_books(code))
        refuse(fmt::format("has the unknown opcode {:#04x}", code));
    }
  }

 private:
  using Kind = Value::Kind;

  static constexpr size_t kMostValues = size_t{1} << 22;
  static constexpr size_t kLongestName = 500;

  [[noreturn]] static void refuse(const std::string& problem) {
    throw InputError("its pickle " + problem + ".", "Write a dictionary of tensors with torch.save.");
  }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) refuse("is cut short");
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  uint64_t number(int bytes) { return little_endian(take(bytes)); }

  std::string_view line() {
    const std::string_view text = take(rest_.find('\n'));
    take(1);
    return text;
  }

  bool push(Value value) {
    if (pickle_->values_.size() == kMostValues) refuse("holds too many values");
    stack_.push_back(&pickle_->values_.emplace_back(std::move(value)));
    return true;
  }

  bool push_integer(uint64_t value) { return push({Kind::integer, static_cast<int64_t>(value)}); }

  bool push_signed(std::string_view bytes) {
    if (bytes.size() > 8) return push({});
    const bool extends = !bytes.empty() && bytes.size() < 8 && (bytes.back() & 0x80) != 0;
    return push_integer(little_endian(bytes) | (extends ? ~uint64_t{0} << (8 * bytes.size()) : 0));
  }

  bool push_text(std::string_view text) { return push({.kind = Kind::text, .text = text}); }

  bool push_other(uint64_t bytes) {
    take(bytes);
    return push({});
  }

  bool push_global(std::string_view module, std::string_view name) {
    if (module.size() + name.size() > kLongestName) refuse("has an overlong name");
    return push(
        {.kind = Kind::global, .text = pickle_->names_.emplace_back(fmt::format("{}.{}", module, name))});
  }

  Value* top() {
    if (stack_.empty()) refuse("is damaged");
    return stack_.back();
  }

  Value* pop() {
    Value* value = top();
    stack_.pop_back();
    return value;
  }

  std::vector<const Value*> pop_last(size_t count) {
    if (count > stack_.size()) refuse("is damaged");
    std::vector<const Value*> values(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return values;
  }

  std::vector<const Value*> pop_to_mark() {
    if (marks_.empty()) refuse("is damaged");
    const size_t mark = marks_.back();
    marks_.pop_back();
    return pop_last(stack_.size() - mark);
  }

  bool add_items(const std::vector<const Value*>& items, bool are_keyed) {
    Value& container = *top();
    container.is_keyed = are_keyed;
    container.items.insert(container.items.end(), items.begin(), items.end());
    return true;
  }

  bool reads_scalar(unsigned char code) {
    switch (code) {
      case 'N':
        return push({});
      case 0x88:
        return push_integer(1);
      case 0x89:
        return push_integer(0);
      case 'K':
        return push_integer(number(1));
      case 'M':
        return push_integer(number(2));
      case 'J':
        return push_signed(take(4));
      case 0x8a:
        return push_signed(take(number(1)));
      case 0x8b:
        return push_signed(take(number(4)));
      case 'G':
        take(8);
        return push({Kind::real});
      case 'C':
        return push_other(number(1));
      case 'B':
        return push_other(number(4));
      case 0x8e:
      case 0x96:
        return push_other(number(8));
      case 0x8c:
        return push_text(take(number(1)));
      case 'X':
        return push_text(take(number(4)));
      case 0x8d:
        return push_text(take(number(8)));
      default:
        return false;
    }
  }

  bool builds_container(unsigned char code) {
    switch (code) {
      case ')':
      case ']':
      case 0x8f:
        return push({Kind::list});
      case '}':
        return push({.kind = Kind::dictionary});
      case 't':
      case 0x91:
        return push({.kind = Kind::list, .items = pop_to_mark()});
      case 0x85:
      case 0x86:
      case 0x87:
        return push({.kind = Kind::list, .items = pop_last(code - 0x84)});
      case 'a':
        return add_items(pop_last(1), false);
      case 'e':
      case 0x90:
        return add_items(pop_to_mark(), false);
      case 's':
        return add_items(pop_last(2), true);
      case 'u':
        return add_items(pop_to_mark(), true);
      default:
        return false;
    }
  }

  bool notes_call(unsigned char code) {
    if (code == 'c') {
      const std::string_view module = line();
      return push_global(module, line());
    }
    if (code == 0x93) {
      const std::vector<const Value*> names = pop_last(2);
      return push_global(names[0]->text, names[1]->text);
    }
    if (code == 'R' || code == 0x81 || code == 0x92) {
      const std::vector<const Value*> call = pop_last(code == 0x92 ? 3 : 2);
      return push({.kind = Kind::object, .text = call[0]->text, .arguments = call[1]});
    }
    if (code == 'Q') return push({.kind = Kind::persistent, .arguments = pop()});
    if (code != 'b') return false;
    const Value* state = pop();
    top()->state = state;
    return true;
  }

  bool keeps_books(unsigned char code) {
    if (code == 0x80 || code == 0x95) {  // The protocol, or the size of a frame.
      take(code == 0x80 ? 1 : 8);
    } else if (code == '(') {
      marks_.push_back(stack_.size());
    } else if (code == '0') {
      pop();
    } else if (code == '1') {
      pop_to_mark();
    } else if (code == 'q' || code == 'r' || code == 0x94) {
      if (memo_.size() > kMostValues) refuse("holds too many values");
      const uint64_t key = code == 0x94 ? memo_.size() : number(code == 'q' ? 1 : 4);
      memo_[key] = top();
    } else if (code == 'h' || code == 'j') {
      const auto found = memo_.find(number(code == 'h' ? 1 : 4));
      if (found == memo_.end()) refuse("is damaged");
      stack_.push_back(found->second);
    } else {
      return false;
    }
    return true;
  }

  Pickle* pickle_;
  std::string_view rest_;
  std::vector<Value*> stack_;
  std::vector<size_t> marks_;
  std::map<uint64_t, Value*> memo_;
};

Pickle::Pickle(std::string_view bytes) {
  root_ = Machine(*this, bytes).run();
}

}  // namespace cplab::dumps
