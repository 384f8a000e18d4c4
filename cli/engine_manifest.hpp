#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace cplab::cli {

/// What the build wrote beside the engine, in cplab-engine.json. It can be read without loading LibTorch.
struct EngineManifest {
  std::filesystem::path folder;
  std::string cplab_version;
  std::string torch_version;                 ///< The engine works with this LibTorch and no other.
  std::vector<std::string> torch_libraries;  ///< The files of LibTorch that it links.

  /// Where those files were at the build. An engine that pip installed has none, and asks Python for PyTorch.
  std::optional<std::filesystem::path> torch_folder;
};

/// Returns the folder that holds the running program, through any links.
std::filesystem::path program_folder();

/// Looks beside the program, as in a build folder, and then in lib/cplab, as in an installed copy.
std::optional<EngineManifest> find_engine();

}  // namespace cplab::cli
