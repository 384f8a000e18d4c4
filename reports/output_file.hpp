#pragma once

#include <filesystem>
#include <string_view>

namespace cplab {

/// Whether it is a pipe or a device, which takes what is written rather than be replaced by it.
bool is_special(const std::filesystem::path& path);

/// Whether writing one would replace the other. Neither need exist.
bool is_same_file(const std::filesystem::path& one, const std::filesystem::path& other);

/// Makes the folders above `path`, and throws an InputError unless it can then be written: better known
/// before the work than after it.
void require_writable(const std::filesystem::path& path);

/// Replaces the file whole or not at all, so that a kill or a full disk damages no earlier report. A device
/// or a pipe is simply written to. Throws a MachineError.
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace cplab
