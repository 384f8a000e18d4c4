#pragma once

#include <string_view>
#include <vector>

#include "cli/output.hpp"

namespace cplab::cli {

struct Example {
  std::string_view purpose;
  std::string_view command;
};

/// What is known of a command without loading its code.
struct CommandInfo {
  const char* name;
  const char* summary;
  std::vector<Example> examples;  ///< For its --help.
  std::vector<Format> formats;    ///< Those that it can write besides JSON.
  bool has_rank_flags = false;
  bool passes_on = false;  ///< It takes another command's words after --.
  bool judges = true;      ///< A report that fails makes it exit 1.
};

const std::vector<CommandInfo>& command_table();

/// Returns the "Examples:" paragraph of a --help.
std::string examples_text(const std::vector<Example>& examples);

}  // namespace cplab::cli
