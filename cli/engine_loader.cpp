#include "cli/engine_loader.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "cli/build_info.hpp"
#include "cli/engine_api.hpp"
#include "cli/engine_manifest.hpp"
#include "cli/torch_location.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace cplab::cli {
namespace {

/// Opens a shared library, and turns the loader's complaint into a sentence with a remedy.
void* open_library(const std::filesystem::path& file, int flags, const std::filesystem::path& torch_folder) {
  if (void* library = dlopen(file.c_str(), flags)) return library;
  const std::string complaint = dlerror();
  const std::string culprit = complaint.substr(0, complaint.find(": "));
  if (complaint.find("undefined symbol") != std::string::npos ||
      complaint.find("version `") != std::string::npos) {
    throw MissingEngine(fmt::format("the engine was built against other libraries than those in {}. {}",
                                    printable(torch_folder.string()), how_to_build_engine()));
  }
  if (complaint.find("No such file") != std::string::npos) {
    throw MissingEngine(fmt::format("the engine needs {}, which is not installed. {}", printable(culprit),
                                    how_to_build_engine()));
  }
  throw MissingEngine(
      fmt::format("{} is damaged, or does not fit in this process's memory. Raise any limit from ulimit -v, "
                  "or install it again.",
                  printable(culprit)));
}

void* open_engine() {
  const std::optional<EngineManifest> manifest = find_engine();
  std::error_code ignored;
  if (!manifest || !std::filesystem::exists(manifest->folder / "cplab-engine.so", ignored))
    throw MissingEngine("this cplab has no engine, which is the part that runs ranks. " +
                        how_to_build_engine());
  if (manifest->cplab_version != build_info().version) {
    throw MissingEngine(fmt::format("this is cplab {}, and its engine is from cplab {}. {}",
                                    build_info().version, printable(manifest->cplab_version),
                                    how_to_build_engine()));
  }
  // LibTorch is opened by its full path first, so that no other copy on LD_LIBRARY_PATH takes its place.
  const std::filesystem::path torch_folder = locate_torch(*manifest);
  for (const std::string& name : manifest->torch_libraries)
    open_library(torch_folder / name, RTLD_LAZY | RTLD_GLOBAL, torch_folder);
  // With RTLD_NOW a missing symbol shows here, and not in the middle of a run.
  return open_library(manifest->folder / "cplab-engine.so", RTLD_NOW, torch_folder);
}

template <class Function>
Function* engine_function(const char* name) {
  static_assert(std::is_function_v<Function>);
  void* address = dlsym(open_engine(), name);
  if (address == nullptr)
    throw MissingEngine("cplab-engine.so is not cplab's engine. " + how_to_build_engine());
  return reinterpret_cast<Function*>(address);
}

auto* scenario_function() {
  static auto* const function = engine_function<decltype(cplab_engine_scenario)>("cplab_engine_scenario");
  return function;
}

}  // namespace

void load_engine() {
  scenario_function();
}

int run_command_in_engine(const std::vector<std::string>& arguments) {
  std::vector<const char*> words;
  for (const std::string& argument : arguments) words.push_back(argument.c_str());
  return engine_function<decltype(cplab_engine_command)>("cplab_engine_command")(
      static_cast<int>(words.size()), words.data());
}

ScenarioRun run_scenario_in_engine(const Json& keys, const std::vector<std::string>& faults) {
  const std::string request = one_line({{"keys", keys}, {"faults", faults}});
  const auto answer = nlohmann::json::parse(scenario_function()(request.c_str()));
  if (answer.contains("remedy")) throw InputError(answer.at("problem"), answer.at("remedy"));
  if (answer.contains("problem")) throw MachineError(answer.at("problem").get<std::string>());
  return answer;
}

}  // namespace cplab::cli
