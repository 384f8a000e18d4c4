#include "reports/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <system_error>
#include <tuple>

#include "support/error.hpp"

namespace cplab {
namespace {

namespace fs = std::filesystem;

using FileStatus = struct stat;

/// Follows any symbolic links to the place where the bytes end up.
fs::path resolved(const fs::path& path) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : target;
}

fs::path temporary_beside(const fs::path& target) {
  static std::atomic<int64_t> count = 0;
  return target.parent_path() / fmt::format(".cplab-{}-{}.partial", getpid(), count++);
}

std::error_code last_error() {
  return {errno, std::generic_category()};
}

std::error_code write_and_close(int file, std::string_view contents, bool syncs) {
  if (file < 0) return last_error();
  std::error_code error;
  while (!contents.empty() && !error) {
    const ssize_t written = write(file, contents.data(), contents.size());
    if (written >= 0) contents.remove_prefix(written);
    if (written < 0 && errno != EINTR) error = last_error();
  }
  if (!error && syncs && fsync(file) != 0) error = last_error();
  if (close(file) != 0 && !error) error = last_error();
  return error;
}

/// Creates a file with the mode and the owners of `model`, if that exists. They are set before anything is
/// written, so that a private report is never open to others.
int create_like(const fs::path& path, const fs::path& model) {
  FileStatus status{};
  const bool has_model = stat(model.c_str(), &status) == 0;
  unlink(path.c_str());  // A killed process with the same pid may have left one.
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, has_model ? 0600 : 0666);
  if (file < 0 || !has_model) return file;
  // Only root may keep another user's ownership, and some file systems have no owners or modes at all.
  if (fchown(file, status.st_uid, status.st_gid) != 0) std::ignore = fchown(file, getuid(), status.st_gid);
  fchmod(file, status.st_mode & ACCESSPERMS);
  return file;
}

std::string cannot_write(const fs::path& path, const std::error_code& error) {
  return fmt::format("cannot write \"{}\": {}.", path.string(), error.message());
}

}  // namespace

bool is_special(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

bool is_same_file(const fs::path& one, const fs::path& other) {
  std::error_code ignored;
  return !is_special(one) && (fs::equivalent(one, other, ignored) || resolved(one) == resolved(other));
}

void require_writable(const fs::path& path) {
  if (is_special(path)) return;
  const fs::path target = resolved(path);
  std::error_code error;
  if (!path.has_filename() || fs::is_directory(target, error)) {
    error = std::make_error_code(std::errc::is_a_directory);
  } else {
    const fs::path probe = temporary_beside(target);
    fs::create_directories(target.parent_path(), error);
    if (!error) error = write_and_close(create_like(probe, {}), "", /*syncs=*/true);
    std::error_code ignored;
    fs::remove(probe, ignored);
  }
  if (!error) return;
  if (error.value() == ENOSPC || error.value() == EDQUOT) throw MachineError(cannot_write(path, error));
  throw InputError(cannot_write(path, error), "Give the path of a file in a folder that you can write to.");
}

void write_file(const fs::path& path, std::string_view contents, const fs::path& like) {
  std::error_code error;
  if (is_special(path)) {
    error = write_and_close(open(path.c_str(), O_WRONLY | O_CLOEXEC), contents, /*syncs=*/false);
  } else {
    std::error_code ignored;
    const fs::path target = resolved(path);
    const fs::path temporary = temporary_beside(target);
    const fs::path& model = fs::exists(target, ignored) ? target : like;
    error = write_and_close(create_like(temporary, model), contents, /*syncs=*/true);
    if (!error) fs::rename(temporary, target, error);
    if (error) fs::remove(temporary, ignored);
  }
  if (error && error != std::errc::broken_pipe) throw MachineError(cannot_write(path, error));
}

}  // namespace cplab
