#pragma once

#include <filesystem>

#include "support/json_text.hpp"

namespace cplab {

/// Parses a user's YAML, under the same limits as JSON. Aliases and merge keys are expanded.
Json parse_yaml(const std::string& text);

/// Reads a JSON or YAML file. The extension decides which. With any other extension, it is JSON if it starts
/// with {.
Json read_json_or_yaml(const std::filesystem::path& path);

}  // namespace cplab
