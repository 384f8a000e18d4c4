#pragma once

#include <filesystem>
#include <vector>

#include "step/scenario.hpp"

namespace cplab {

/// Returns the records of a FASTA file, in upper case as Evo2's data loader gives them. The file may be
/// compressed, and may have wrapped lines, any line endings, blank lines and ";" comments. Throws an
/// InputError that names the line of any mistake.
std::vector<Record> read_fasta(const std::filesystem::path& path);

}  // namespace cplab
