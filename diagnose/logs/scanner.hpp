#pragma once

#include <filesystem>
#include <vector>

#include "diagnose/logs/log.hpp"
#include "repro/signatures/signature.hpp"

namespace cplab::triage {

/// The files that `paths` name: a folder stands for those within it, less any weights and source, and "-" for
/// stdin.
std::vector<std::filesystem::path> log_files(const std::vector<std::string>& paths);

/// Reads the files of one job, in one pass and bounded memory. One that is cut short is read as far as it
/// goes, with a note. Throws an InputError that names a file that cannot be read at all.
Log scan_logs(const std::vector<std::filesystem::path>& files, const std::vector<Signature>& signatures);

}  // namespace cplab::triage
