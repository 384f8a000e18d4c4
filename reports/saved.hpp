#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "support/json_text.hpp"

namespace cplab {

struct SavedReport {
  std::string path;
  Json json;
};

/// Reads a saved report. Throws an InputError that names the file if this version of cplab cannot read it.
SavedReport read_report(const std::filesystem::path& path);

/// Returns the files that `read_reports` opens: `path` itself or, for a folder, the .json files directly in
/// it, compressed or not.
std::vector<std::filesystem::path> report_files(const std::filesystem::path& path);

/// Reads one report, or all the reports in a folder. A folder must hold at least one.
std::vector<SavedReport> read_reports(const std::filesystem::path& path);

/// Calls `use`, which reads saved reports. If it finds a member missing or of the wrong type, the files are
/// at fault, so this throws an InputError that names `source`.
void using_saved(const std::string& source, const std::function<void()>& use);

}  // namespace cplab
