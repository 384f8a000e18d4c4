#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "bench/sweep.hpp"

/// What a user can say of a sweep. One table serves the command line and sweep files, so that a key is its
/// flag with _ for -, and takes the same text.
namespace cplab::bench {

/// One value, as the user wrote it.
struct Given {
  std::string field;  ///< What errors call it: "--cp", or "sweeps[1].cp".
  std::string text;
  std::filesystem::path folder;  ///< That a relative path starts from.
};

struct Setting {
  enum class Kind {
    axis,   ///< A list.
    shape,  ///< One value.
    run     ///< One value for all the sweeps of a file.
  };

  std::string_view key;
  Kind kind;
  std::string type;  ///< For the help: "N,...".
  std::string help;
  std::function<void(Sweep&, const Given&)> apply;

  std::string flag() const;
  bool is_list() const { return type.ends_with("..."); }
};

const std::vector<Setting>& all_settings();

/// By key.
using Settings = std::map<std::string, Given, std::less<>>;

/// `base`, with whatever `over` says in its place.
Settings overlay(Settings base, const Settings& over);

/// Throws an InputError that names the field.
Sweep sweep_of(const Settings& settings);

}  // namespace cplab::bench
