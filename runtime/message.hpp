#pragma once

#include <exception>
#include <string>

namespace cplab {

/// An exception's message, without the backtrace that LibTorch adds.
std::string message_of(const std::exception& error);

}  // namespace cplab
