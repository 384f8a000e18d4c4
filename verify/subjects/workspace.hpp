#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace cplab::subjects {

/// A temporary folder for the tensors that pass between cplab and a subject. It also holds the Python package
/// cplab_subject, so that a subject has nothing to install.
class Workspace {
 public:
  /// Throws a MachineError.
  Workspace();
  ~Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path file(const std::string& name) const { return folder_ / name; }

  /// PYTHONPATH=..., with that package last.
  std::string python_path() const;

  /// Ends every subject and removes every workspace. For a thread that is about to end this process.
  static void abandon_all();

 private:
  std::filesystem::path folder_;
};

/// The names that --subject takes.
std::vector<std::string> adapter_names();

struct PythonFile {
  std::string_view path;
  std::string_view text;
};

/// Defined in a file that the build writes from scripts/python.
std::vector<PythonFile> embedded_python_files();

}  // namespace cplab::subjects
