#pragma once

#include <filesystem>
#include <string>

#include "cli/engine_manifest.hpp"

namespace cplab::cli {

/// Returns the folder of LibTorch's libraries for this engine. An archive has them beside the engine, a wheel
/// uses the PyTorch of the Python that installed it, and any other build uses the LibTorch it was built
/// against. Throws MissingEngine if there is none, or if it is another version than the engine needs.
std::filesystem::path locate_torch(const EngineManifest& manifest);

/// Returns the sentence that tells a user how to get an engine that fits.
std::string how_to_build_engine();

}  // namespace cplab::cli
