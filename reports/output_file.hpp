#pragma once

#include <filesystem>
#include <string_view>

namespace cplab {

/// Returns true for a pipe or a device. Such a file is written to, and never replaced.
bool is_special(const std::filesystem::path& path);

/// Returns true if both paths lead to one ordinary file, through any symbolic or hard links. Neither has to
/// exist yet.
bool is_same_file(const std::filesystem::path& one, const std::filesystem::path& other);

/// Creates the folders above `path` and checks that a file can be made there. Call it before the work whose
/// result goes there. Throws a MachineError for a full disk, and an InputError for any other cause.
void require_writable(const std::filesystem::path& path);

/// Replaces the file whole or not at all, so that a kill or a full disk damages no earlier report. The new
/// file has the permissions of the one that it replaces or, if there was none, of the file `like`. A device
/// or a pipe is written to directly, and a pipe whose reader has gone is no error. Throws a MachineError.
void write_file(const std::filesystem::path& path, std::string_view contents,
                const std::filesystem::path& like = {});

}  // namespace cplab
