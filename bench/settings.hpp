#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "bench/sweep.hpp"

/// The settings that a user can give a sweep. One table serves both the command line and sweep files: the key
/// `seq_len` is the flag `--seq-len`, and both take the same text.
namespace cplab::bench {

/// A setting's value, as the user wrote it.
struct SettingText {
  std::string field;  ///< The setting's name in errors, such as "--cp" or "sweeps[1].cp".
  std::string text;
  std::filesystem::path folder;  ///< The folder that a relative path in `text` starts from.
};

struct Setting {
  enum class Kind {
    axis,   ///< It selects what is measured, such as the operator or the CP size.
    shape,  ///< It gives the operators' sizes.
    run     ///< It has one value for all the sweeps of a file.
  };

  std::string_view key;
  Kind kind;
  std::string type;  ///< The value's placeholder in the help, such as "N,...".
  std::string help;
  std::function<void(Sweep&, const SettingText&)> apply;

  std::string flag() const;
  bool is_list() const { return type.ends_with("..."); }
};

const std::vector<Setting>& all_settings();

/// The settings that a user gave, by key.
using Settings = std::map<std::string, SettingText, std::less<>>;

/// Returns `base` with the settings of `over` applied on top. A key of `over` also removes the keys of `base`
/// that it conflicts with, as `doc_lengths` does `seq_len`.
Settings overlay(Settings base, const Settings& over);

/// Parses the settings. Throws an InputError that names the setting if one is bad.
Sweep sweep_of(const Settings& settings);

}  // namespace cplab::bench
