#pragma once

#include <filesystem>

#include "support/json_text.hpp"

namespace cplab {

/// A user's YAML, under the same limits as JSON. Aliases and merge keys are expanded.
Json parse_yaml(const std::string& text);

/// A file in either format: JSON if its name or its first character says so.
Json read_json_or_yaml(const std::filesystem::path& path);

}  // namespace cplab
