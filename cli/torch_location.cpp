#include "cli/torch_location.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <fstream>
#include <sstream>

#include "cli/build_info.hpp"
#include "support/child_process.hpp"
#include "support/error.hpp"
#include "support/machine.hpp"
#include "support/text.hpp"

namespace cplab::cli {
namespace {

namespace fs = std::filesystem;

bool holds_torch(const fs::path& folder) {
  std::error_code ignored;
  return fs::exists(folder / "libtorch_cpu.so", ignored);
}

/// pip makes cplab-find-torch run in the Python that cplab is installed for. It prints the folder of the
/// torch package, without importing it.
std::optional<fs::path> torch_folder_from_python() {
  constexpr double kPatienceSeconds = 120;
  try {
    ChildProcess python({program_folder() / "cplab-find-torch"}, {});
    for (const double start = wall_seconds();
         !python.is_silent() && wall_seconds() - start < kPatienceSeconds;)
      ChildProcess::listen({&python}, 1);
    std::optional<fs::path> folder;
    while (const auto line = python.take_line()) folder = fs::path(*line) / "lib";
    return folder;
  } catch (const std::system_error& error) {
    throw MissingEngine(fmt::format("cplab-find-torch cannot be started ({}). Install cplab again with pip.",
                                    error.code().message()));
  }
}

/// Reads the version from the headers beside the libraries. Returns nothing if they were not installed.
std::optional<std::string> torch_version_in(const fs::path& folder) {
  for (const char* header : {"torch/headeronly/version.h", "torch/csrc/api/include/torch/version.h"}) {
    std::ostringstream text;
    text << std::ifstream(folder.parent_path() / "include" / header).rdbuf();
    if (std::string version;
        RE2::PartialMatch(text.str(), R"re(define TORCH_VERSION[\s\\]+"([0-9.]+))re", &version))
      return version;
  }
  return std::nullopt;
}

}  // namespace

fs::path locate_torch(const EngineManifest& manifest) {
  if (holds_torch(manifest.folder)) return manifest.folder;
  const std::optional<fs::path> folder =
      manifest.torch_folder ? manifest.torch_folder : torch_folder_from_python();
  const std::string remedy =
      manifest.torch_folder ? "Install that version there again, or build cplab again."
                            : fmt::format("Install it with: pip install torch=={}", manifest.torch_version);
  if (!folder || !holds_torch(*folder)) {
    throw MissingEngine(fmt::format("the engine needs PyTorch {}, and {} has none. {}",
                                    manifest.torch_version,
                                    folder ? printable(folder->string()) : "this Python", remedy));
  }
  if (const auto found = torch_version_in(*folder); found && *found != manifest.torch_version) {
    throw MissingEngine(fmt::format("the engine needs PyTorch {}, and {} has {}. {}", manifest.torch_version,
                                    printable(folder->string()), *found, remedy));
  }
  return *folder;
}

std::string how_to_build_engine() {
  if (!build_info().is_wheel) return "To build the engine, run scripts/run --version in cplab's checkout.";
  return "Build the engine from cplab's checkout or git URL with: pip install torch scikit-build-core cmake "
         "&& "
         "pip install --no-build-isolation --force-reinstall --no-deps SOURCE";
}

}  // namespace cplab::cli
