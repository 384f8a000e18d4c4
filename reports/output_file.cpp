#include "reports/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "support/error.hpp"

namespace cplab {
namespace {

namespace fs = std::filesystem;

/// Where the bytes end up, through any links.
fs::path resolved(const fs::path& path) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : target;
}

fs::path temporary_beside(const fs::path& target) {
  return target.parent_path() / fmt::format(".cplab-{}.partial", getpid());
}

std::error_code write_all(const fs::path& path, std::string_view contents) {
  const auto last_error = [] { return std::error_code(errno, std::generic_category()); };
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (file < 0) return last_error();
  std::error_code error;
  while (!contents.empty() && !error) {
    const ssize_t written = write(file, contents.data(), contents.size());
    if (written >= 0) contents.remove_prefix(written);
    if (written < 0 && errno != EINTR) error = last_error();
  }
  if (!error && !is_special(path) && fsync(file) != 0) error = last_error();
  if (close(file) != 0 && !error) error = last_error();
  return error;
}

}  // namespace

bool is_special(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

bool is_same_file(const fs::path& one, const fs::path& other) {
  return !is_special(one) && resolved(one) == resolved(other);
}

void require_writable(const fs::path& path) {
  if (is_special(path)) return;
  const fs::path target = resolved(path);
  std::error_code error;
  if (!path.has_filename() || fs::is_directory(target, error)) {
    error = std::make_error_code(std::errc::is_a_directory);
  } else {
    fs::create_directories(target.parent_path(), error);
    if (!error) error = write_all(temporary_beside(target), "");
    if (!error) fs::remove(temporary_beside(target), error);
  }
  if (!error) return;
  throw InputError(fmt::format("cannot write \"{}\": {}.", path.string(), error.message()),
                   "Give the path of a file in a folder that you can write to.");
}

void write_file(const fs::path& path, std::string_view contents) {
  std::error_code error;
  if (is_special(path)) {
    error = write_all(path, contents);
  } else {
    const fs::path target = resolved(path);
    const fs::path temporary = temporary_beside(target);
    error = write_all(temporary, contents);
    if (!error) fs::rename(temporary, target, error);
    if (std::error_code ignored; error) fs::remove(temporary, ignored);
  }
  if (error) throw MachineError(fmt::format("cannot write \"{}\": {}.", path.string(), error.message()));
}

}  // namespace cplab
