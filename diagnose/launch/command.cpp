// Reading the words of one command.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "diagnose/launch/spellings.hpp"
#include "support/digits.hpp"

namespace cplab::preflight {
namespace {

std::string file_name(std::string_view path) {
  return folded(path.substr(path.find_last_of('/') + 1));
}

Framework framework_of_program(const std::string& path, const std::string& previous) {
  const std::string name = file_name(path);
  const std::string whole = folded(path);
  if (name == "predict-evo2" || whole.ends_with("evo2.run.predict") || whole.ends_with("evo2/run/predict.py"))
    return Framework::evo2;
  const bool is_swift_command = name == "sft" || name == "pt" || name == "rlhf";
  if ((previous == "megatron" && is_swift_command) || whole.find("swift/cli/") != std::string::npos)
    return Framework::swift;
  if (whole.starts_with("verl.")) return Framework::verl;
  if (!name.ends_with(".py")) return Framework::unknown;
  if (whole.find("megatron-bridge") != std::string::npos ||
      whole.find("megatron/bridge") != std::string::npos)
    return Framework::bridge;
  return name.starts_with("megatron-") || name.starts_with("train-gpt-") ? Framework::nemo
                                                                         : Framework::unknown;
}

bool has_any(std::string_view name, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return name.find(part) != std::string_view::npos; });
}

/// The folded name of the variable that is all of a word, if that has no value.
std::optional<std::string> lone_variable(const Word& word) {
  if (word.unresolved.size() != 1 || word.text != "$" + word.unresolved.front()) return std::nullopt;
  return folded(word.unresolved.front());
}

/// Whether such a word is surely flags, even after a flag that takes a value.
bool looks_like_flags(const Word& word) {
  return has_any(lone_variable(word).value_or(""), {"@", "*", "arg", "opt", "flag", "param"});
}

/// Whether it may be flags, after a flag that may be a switch. Its name has to say otherwise.
bool may_be_flags(const Word& word, const std::string& flag) {
  const std::optional<std::string> name = lone_variable(word);
  if (!name) return false;
  const std::string folded_flag = folded(flag);
  const auto is_shared = [&](std::string_view part) { return part.size() > 1 && has_any(*name, {part}); };
  return std::ranges::none_of(split(folded_flag, '-'), is_shared) &&
         !has_any(*name, {"path", "dir", "file", "addr", "port", "rank", "name", "rate", "size", "step",
                          "num", "token", "ckpt", "job"});
}

class CommandReader {
 public:
  CommandReader(std::span<const Word> words, std::string source) : rest_(words), source_(std::move(source)) {}

  Settings read() && {
    for (const Word& word : rest_)
      settings_.unresolved.insert(word.unresolved.begin(), word.unresolved.end());
    while (!rest_.empty()) {
      const Word& word = take();
      if (word.text.starts_with('-') || word.text.find('=') != std::string::npos) {
        read_setting(word);
      } else {
        read_bare(word);
      }
    }
    if (settings_.framework == Framework::unknown) settings_.framework = by_keys_;
    if (settings_.framework == Framework::unknown && has_dashed_size_)
      settings_.framework = Framework::megatron;
    return std::move(settings_);
  }

 private:
  const Word& take() { return std::exchange(rest_, rest_.subspan(1)).front(); }

  bool next_is_value() const {
    if (rest_.empty() || looks_like_flags(rest_.front())) return false;
    return !rest_.front().text.starts_with('-') || whole_number(rest_.front().text);
  }

  void read_bare(const Word& word) {
    if (lone_variable(word) && (!settings_.programs.empty() || looks_like_flags(word)))
      settings_.hiding.insert(word.unresolved.front());
    const std::string previous = settings_.programs.empty() ? "" : settings_.programs.back();
    if (const Framework framework = framework_of_program(word.text, previous);
        framework != Framework::unknown)
      settings_.framework = framework;
    settings_.programs.push_back(file_name(word.text));
  }

  /// Short flags mean something only to the launcher that they follow.
  std::string long_name(const std::string& name) const {
    const std::string program = settings_.programs.empty() ? "" : settings_.programs.back();
    const bool is_slurm = program == "srun" || program == "sbatch";
    if ((name == "-n" || name == "-np") && (is_slurm || program == "mpirun" || program == "mpiexec"))
      return "--ntasks";
    return name == "-N" && is_slurm ? "--nodes" : name;
  }

  void read_setting(const Word& word) {
    const size_t equals = word.text.find('=');
    const std::string name = word.text.substr(0, equals);
    if (by_keys_ == Framework::unknown || framework_of_key(name) == Framework::verl)
      by_keys_ = framework_of_key(name);
    const Spelling* spelling = find_spelling(long_name(name));
    if (spelling == nullptr) {
      remark_if_unread(name, equals == std::string::npos ? "" : word.text.substr(equals + 1));
      // A script may follow a switch, and anything else is taken for the flag's value.
      if (equals == std::string::npos && name != "-m" && next_is_value() &&
          !may_be_flags(rest_.front(), name) && !rest_.front().text.ends_with(".py") &&
          framework_of_program(rest_.front().text, "") == Framework::unknown &&
          rest_.front().text.find('=') == std::string::npos)
        take();
      return;
    }
    Word value = equals != std::string::npos ? Word{word.text.substr(equals + 1), word.line, word.unresolved}
                                             : following_value(*spelling, word.line);
    // Hydra's own interpolations.
    if (value.unresolved.empty() && value.text.find("${") != std::string::npos)
      value.unresolved = {value.text};
    has_dashed_size_ |=
        name.starts_with("--") && name.find('.') == std::string::npos && spelling->key <= Key::ep;
    // Either of two flags may turn packing on.
    const Value* earlier = settings_.find(spelling->key);
    if (spelling->key == Key::packed && earlier != nullptr && earlier->is_on() &&
        folded(earlier->spelling) != folded(name))
      return;
    if (earlier != nullptr && earlier->precedence == spelling->precedence &&
        earlier->word.text != value.text && spelling->key == Key::seq_length &&
        folded(earlier->spelling) != folded(name)) {
      settings_.remarks.push_back(
          fmt::format("{} and {} differ, and only the second was checked.", earlier->spelling, name));
    }
    settings_.set(spelling->key, {std::move(value), name, source_, spelling->precedence});
  }

  Word following_value(const Spelling& spelling, int64_t line) {
    if (spelling.takes == Spelling::Takes::nothing) {
      const auto is_truth = [](const Word& word) {
        return !word.unresolved.empty() || !Value{word}.is_on() || folded(word.text) == "true" ||
               word.text == "1";
      };
      return next_is_value() && is_truth(rest_.front()) ? take() : Word{"true", line};
    }
    Word value =
        next_is_value() || (!rest_.empty() && !rest_.front().unresolved.empty()) ? take() : Word{"", line};
    while (spelling.takes == Spelling::Takes::list && next_is_value()) {
      const Word& item = take();
      value.text += "," + item.text;
      value.unresolved.insert(value.unresolved.end(), item.unresolved.begin(), item.unresolved.end());
    }
    return value;
  }

  /// For a flag that is no setting, but may well change what the rules would say.
  void remark_if_unread(const std::string& name, const std::string& value) {
    const std::string leaf =
        folded(name.substr(std::min(name.find_first_not_of("-+", name.find_last_of('.') + 1), name.size())));
    constexpr size_t kShortestAbbreviation = 10;
    const bool abbreviates = leaf.size() >= kShortestAbbreviation && name.starts_with("--") &&
                             std::ranges::any_of(spellings(), [&](const Spelling& one) {
                               return one.key <= Key::ep && one.name.starts_with(leaf);
                             });
    const bool names_cp = has_any(leaf, {"context-par"}) || leaf == "cp-size" || leaf == "cp" ||
                          leaf == "sequence-parallel-size";
    if (abbreviates || (names_cp && value != "1" && value != "null") || leaf == "yaml-cfg")
      settings_.remarks.push_back(
          fmt::format("{} was not read, and may change the parallel sizes.", quote(name)));
  }

  std::span<const Word> rest_;
  std::string source_;
  Settings settings_;
  Framework by_keys_ = Framework::unknown;
  bool has_dashed_size_ = false;
};

}  // namespace

Settings read_command(std::span<const Word> words, const std::string& source) {
  return CommandReader(words, source).read();
}

}  // namespace cplab::preflight
