#include "verify/subjects/workspace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <set>

#include "reports/output_file.hpp"
#include "support/child_process.hpp"
#include "support/error.hpp"

namespace cplab::subjects {
namespace {

namespace fs = std::filesystem;

std::mutex folders_mutex;
std::set<fs::path> folders;

}  // namespace

Workspace::Workspace() {
  const char* chosen = std::getenv("TMPDIR");
  std::string name = fs::absolute(chosen != nullptr && *chosen != '\0' ? chosen : "/tmp") / "cplab-XXXXXX";
  const std::scoped_lock lock(folders_mutex);
  if (mkdtemp(name.data()) == nullptr) {
    throw MachineError(fmt::format("cannot make a folder in {}: {}. Set TMPDIR.",
                                   fs::path(name).parent_path().string(),
                                   std::generic_category().message(errno)));
  }
  folders.insert(folder_ = name);
  for (const auto& [path, text] : embedded_python_files()) {
    fs::create_directories((folder_ / "python" / path).parent_path());
    write_file(folder_ / "python" / path, text);
  }
}

Workspace::~Workspace() {
  const std::scoped_lock lock(folders_mutex);
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
  folders.erase(folder_);
}

std::string Workspace::python_path() const {
  const char* own = std::getenv("PYTHONPATH");
  return fmt::format("PYTHONPATH={}{}", own != nullptr && *own != '\0' ? own + std::string(":") : "",
                     file("python").string());
}

void Workspace::abandon_all() {
  ChildProcess::kill_all_supervised();
  const std::scoped_lock lock(folders_mutex);
  std::error_code ignored;
  for (const fs::path& folder : folders) fs::remove_all(folder, ignored);
}

std::vector<std::string> adapter_names() {
  std::vector<std::string> names;
  for (const PythonFile& file : embedded_python_files()) {
    const fs::path path(file.path);
    std::string name = path.stem();
    if (path.parent_path().filename() != "adapters" || name.starts_with('_')) continue;
    std::ranges::replace(name, '_', '-');
    names.push_back(name);
  }
  return names;
}

}  // namespace cplab::subjects
