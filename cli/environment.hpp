#pragma once

#include <string>
#include <vector>

#include "support/json_text.hpp"

namespace cplab::cli {

/// The versions, hardware and arguments that every report starts with.
Json describe_environment(const std::vector<std::string>& arguments);

std::string version_text();

}  // namespace cplab::cli
