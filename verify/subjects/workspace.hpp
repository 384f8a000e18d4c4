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
  /// Creates the folder, and throws a MachineError if it cannot.
  Workspace();
  ~Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path file(const std::string& name) const { return folder_ / name; }

  /// Returns the setting "PYTHONPATH=...", which is our own path followed by the folder of cplab_subject.
  std::string python_path() const;

  /// Kills every subject and removes every workspace. Only a thread that is about to end this process may
  /// call it.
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
