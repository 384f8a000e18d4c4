#include "runtime/message.hpp"

#include <c10/util/Exception.h>

#include <new>

#include "support/machine.hpp"

namespace cplab {

std::string message_of(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return "out of memory." + free_memory().limit_sentence() + "\nUse a shorter or narrower input.";
  const auto* torch_error = dynamic_cast<const c10::Error*>(&error);
  return torch_error != nullptr ? torch_error->what_without_backtrace() : error.what();
}

}  // namespace cplab
