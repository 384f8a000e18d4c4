#include "cli/engine_manifest.hpp"

#include <fstream>

#include "cli/build_info.hpp"
#include "support/json_text.hpp"

namespace cplab::cli {

std::filesystem::path program_folder() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
}

std::optional<EngineManifest> find_engine() {
  for (const std::filesystem::path& folder :
       {program_folder(), program_folder() / build_info().engine_folder}) {
    const Json json =
        Json::parse(std::ifstream(folder / "cplab-engine.json"), nullptr, /*allow_exceptions=*/false);
    if (!json.is_object()) continue;
    EngineManifest manifest{folder.lexically_normal(), json.value("cplab", ""), json.value("libtorch", ""),
                            json.value("libraries", std::vector<std::string>())};
    if (const std::string built = json.value("torch_folder", ""); !built.empty())
      manifest.torch_folder = built;
    return manifest;
  }
  return std::nullopt;
}

}  // namespace cplab::cli
