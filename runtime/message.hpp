#pragma once

#include <exception>
#include <string>

namespace cplab {

/// Returns an exception's message for a user: without the backtrace that LibTorch adds, and with the memory
/// limit in place of a bare std::bad_alloc.
std::string message_of(const std::exception& error);

}  // namespace cplab
