#pragma once

namespace cplab::cli {

/// What CMake knew when it configured this build.
struct BuildInfo {
  const char* version;
  const char* compiler;
  const char* engine_folder;  ///< Where an installed engine is, relative to the program's folder.
  bool is_wheel;              ///< pip built it.
};

BuildInfo build_info();

}  // namespace cplab::cli
