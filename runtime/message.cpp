#include "runtime/message.hpp"

#include <c10/util/Exception.h>

namespace cplab {

std::string message_of(const std::exception& error) {
  const auto* torch_error = dynamic_cast<const c10::Error*>(&error);
  return torch_error != nullptr ? torch_error->what_without_backtrace() : error.what();
}

}  // namespace cplab
