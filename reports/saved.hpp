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

/// Throws an InputError that names the file unless it is a report that this cplab can read.
SavedReport read_report(const std::filesystem::path& path);

/// That one report, or those among a folder's .json files, of which there must be one.
std::vector<SavedReport> read_reports(const std::filesystem::path& path);

/// Calls `use`, which reads saved reports. A member that it finds missing or of the wrong type is the fault
/// of the files, and so an InputError.
void using_saved(const std::string& source, const std::function<void()>& use);

}  // namespace cplab
