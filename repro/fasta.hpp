#pragma once

#include <filesystem>
#include <vector>

#include "step/scenario.hpp"

namespace cplab {

/// The records of a FASTA file, in upper case as Evo2's data loader has them. It may be wrapped or gzip, with
/// any line ends, blank lines and ";" comments. Errors are InputErrors that name the line.
std::vector<Record> read_fasta(const std::filesystem::path& path);

}  // namespace cplab
