// From a shell script to its commands, and to the one that is the launch.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "diagnose/launch/lexer.hpp"
#include "diagnose/launch/sources.hpp"
#include "diagnose/launch/spellings.hpp"
#include "support/digits.hpp"
#include "support/error.hpp"
#include "support/spaces.hpp"

namespace cplab::preflight {
namespace {

using Command = std::vector<Word>;

constexpr int64_t kMostExpandedBytes = 4 << 20;

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

class ScriptReader {
 public:
  explicit ScriptReader(const Given& given) : variables_(given) {}

  /// `outer` are the words of the command that runs this text, if it is a nested script.
  void read(std::string_view text, int64_t line, const Command& outer, int depth) {
    Lexer lexer(text, line, variables_, budget_, depth);
    bool is_chained = false;
    while (!lexer.rest().empty()) {
      if (lexer.take("#SBATCH")) {
        for (Word& word : words_of_line(lexer)) slurm.push_back(std::move(word));
        continue;
      }
      Statement statement{.is_certain = !is_chained};
      lexer.skip_blanks();
      if (lexer.take("((")) statement.fields.emplace_back("let", lexer.line());
      read_statement(lexer, statement);
      is_chained = lexer.take("&&") || lexer.take("||");
      if (!is_chained && !lexer.rest().empty()) lexer.take(lexer.rest().substr(0, 1));
      if (statement.here_end) read_here_document(lexer, statement);
      finish(statement, outer, depth);
    }
  }

  const Variables& variables() const { return variables_; }

  std::vector<Command> commands;
  Command slurm{{"sbatch"}};
  std::vector<std::string> remarks;

 private:
  struct Statement {
    bool is_certain = true;
    Command environment;
    std::vector<std::pair<std::string, int64_t>> fields;  // Each with its line.
    std::optional<std::string> here_end;
    bool expands_here = true;
  };

  static Command words_of_line(Lexer& lexer) {
    Command words;
    const int64_t line = lexer.line();
    for (const std::string_view word : split(lexer.take_line(), ' ')) {
      if (word.starts_with('#')) break;
      if (!word.empty()) words.push_back({std::string(word), line});
    }
    return words;
  }

  void read_statement(Lexer& lexer, Statement& statement) {
    while (true) {
      lexer.skip_blanks();
      const int64_t line = lexer.line();
      if (read_redirection(lexer, statement)) continue;
      if (!lexer.at_word()) break;
      if (statement.fields.empty() && read_assignment(lexer, statement)) continue;
      for (std::string& field : lexer.word(/*splits=*/true)) {
        if (!statement.fields.empty() || !read_keyword(field))
          statement.fields.emplace_back(std::move(field), line);
      }
    }
    if (statement.fields.size() > 1 && is_among(statement.fields[0].first, {"for", "read", "let"})) {
      for (const auto& field : statement.fields) {
        const std::string name = field.first.substr(0, name_length(field.first));
        if (name == "in") break;
        if (name.empty() || whole_number(name)) continue;
        variables_.assign(name, Variables::unknown(name), /*is_certain=*/true);
      }
    }
  }

  /// Whether the word only leads up to a command. Counts the conditions, loops and functions that are open.
  bool read_keyword(const std::string& word) {
    if (is_among(word, {"if", "case", "do", "{"})) ++open_conditions_;
    if (is_among(word, {"fi", "esac", "done", "}"})) open_conditions_ = std::max(open_conditions_ - 1, 0);
    return is_among(
        word, {"if", "then",   "elif",  "else",    "fi",       "esac", "do",   "done", "while", "{",  "}",
               "!",  "export", "local", "declare", "readonly", "env",  "time", "exec", "-a",    "-x", "-r"});
  }

  static bool read_redirection(Lexer& lexer, Statement& statement) {
    const bool is_here = !lexer.rest().starts_with("<<<") && (lexer.take("<<-") || lexer.take("<<"));
    const auto take = [&](std::string_view symbol) { return lexer.take(symbol); };
    constexpr auto kSymbols =
        std::to_array<std::string_view>({"&>>", "&>", "2>&", "1>&", "2>>", "2>", "1>", ">&", ">>", ">", "<"});
    if (!is_here && std::ranges::none_of(kSymbols, take)) return false;
    lexer.skip_blanks();
    const bool is_quoted = lexer.rest().starts_with('\'') || lexer.rest().starts_with('"');
    std::string target = lexer.word(/*splits=*/false).front();
    if (is_here) {
      statement.here_end = std::move(target);
      statement.expands_here = !is_quoted;
    }
    return true;
  }

  /// One in front of a command is for that command alone, but is kept like any other.
  bool read_assignment(Lexer& lexer, Statement& statement) {
    const std::string name(lexer.rest().substr(0, name_length(lexer.rest())));
    const int64_t line = lexer.line();
    const bool appends = !name.empty() && lexer.take(name + "+=");
    if (name.empty() || (!appends && !lexer.take(name + "="))) return false;
    std::string value = appends ? variables_.value_of(name) : "";
    if (lexer.take("(")) {
      for (lexer.skip_blanks(); !lexer.take(")"); lexer.skip_blanks()) {
        if (lexer.take("\n")) continue;
        if (!lexer.at_word())
          throw InputError(fmt::format("the ( on line {} is never closed.", line),
                           "Close it; bash -n checks a script too.");
        for (const std::string& item : lexer.word(/*splits=*/true))
          (value += value.empty() ? "" : std::string(1, Variables::kItemGap)) += item;
      }
    } else {
      value += lexer.word(/*splits=*/false).front();
    }
    variables_.assign(name, std::move(value), statement.is_certain && open_conditions_ == 0);
    return true;
  }

  void read_here_document(Lexer& lexer, Statement& statement) {
    const int64_t line = lexer.line();
    std::string body;
    while (!lexer.rest().empty()) {
      const std::string_view text = lexer.take_line();
      if (trim(text) == *statement.here_end) break;
      (body += text) += '\n';
    }
    if (statement.expands_here) body = Lexer(body, line, variables_, budget_).expanded_rest();
    if (statement.fields.empty()) return;
    if (statement.fields.front().first == "read") {
      variables_.assign(statement.fields.back().first, body, statement.is_certain && open_conditions_ == 0);
    } else if (is_among(statement.fields.front().first, {"sbatch", "bash", "sh", "srun", "ssh"})) {
      statement.fields.insert(statement.fields.end(), {{"-c", line}, {body, line}});
    }
  }

  void finish(const Statement& statement, const Command& outer, int depth) {
    const auto& fields = statement.fields;
    if (fields.empty() || is_among(fields[0].first, {"echo", "printf", "[", "[[", "test", "for", "read"}))
      return;
    if (fields[0].first.starts_with("--") || fields[0].first == " ") return rejoin(statement);
    if (is_among(fields[0].first, {"source", "."}) && fields.size() > 1 &&
        fields[1].first.find("activate") == std::string::npos &&
        fields[1].first.find("conda") == std::string::npos) {
      remarks.push_back(fmt::format("{}, which line {} sources, was not read, and may change any variable.",
                                    quote(Variables::word_of(fields[1].first, 0).text), fields[1].second));
    }
    Command command = outer;
    for (size_t i = 0; i < fields.size(); ++i) {
      const bool is_eval = fields[0].first == "eval";
      const bool is_script = i > 0 &&
                             is_among(fields[i - 1].first, {"-c", "-lc", "-cx", "-ec", "-xc", "--wrap"}) &&
                             fields[i].first.find(' ') != std::string::npos && !command.empty() &&
                             (i < 2 || fields[i - 2].first.find("python") == std::string::npos);
      if (is_script) command.pop_back();
      if (is_eval || is_script) {
        std::string text = is_eval ? "" : fields[i].first;
        for (size_t rest = 1; is_eval && rest < fields.size(); ++rest) (text += fields[rest].first) += ' ';
        return read(text, fields[i].second, command, depth + 1);
      }
      command.push_back(Variables::word_of(fields[i].first, fields[i].second));
    }
    // ms-swift's launcher takes the world from these.
    for (const char* name : {"NPROC_PER_NODE", "NNODES"}) {
      if (!variables_.is_set(name) || read_command(command, "").framework != Framework::swift) continue;
      command.push_back(Variables::word_of(fmt::format("{}={}", name, variables_.value_of(name)), 0));
    }
    commands.push_back(std::move(command));
  }

  /// To a shell these flags are a command of their own, which is seldom what was meant.
  void rejoin(const Statement& statement) {
    if (commands.empty()) {
      commands.emplace_back();
    } else if (!std::exchange(has_rejoined_, true)) {
      remarks.push_back(
          fmt::format("Line {} starts with a flag, but no backslash joins it to the line above. It was read "
                      "as part of that command; a shell would not do so.",
                      statement.fields[0].second));
    }
    for (const auto& [text, line] : statement.fields)
      commands.back().push_back(Variables::word_of(text, line));
  }

  Variables variables_;
  int64_t budget_ = kMostExpandedBytes;
  int open_conditions_ = 0;
  bool has_rejoined_ = false;
};

/// How much a command looks like the launch.
int weight_of(const Settings& settings) {
  if (settings.find(Key::cp) != nullptr || settings.find(Key::ulysses) != nullptr) return 3;
  if (settings.framework != Framework::unknown) return 2;
  return settings.values.empty() ? 0 : 1;
}

}  // namespace

Settings read_script(std::string_view text, const std::string& source, const Given& given) {
  std::string clean(text);
  const bool has_line_feeds = text.find('\n') != std::string_view::npos;
  std::erase_if(
      clean, [&](char c) { return Variables::is_reserved(c) || c == '\0' || (c == '\r' && has_line_feeds); });
  std::ranges::replace(clean, '\r', '\n');
  restore_spaces(clean);
  ScriptReader reader(given);
  reader.read(clean, 1, {}, 0);

  Settings launch;
  int64_t launches = 0;
  int64_t line = 0;
  for (const Command& command : reader.commands) {
    Settings settings = read_command(command, source);
    if (weight_of(settings) == 0 || weight_of(settings) < weight_of(launch)) continue;
    launches = weight_of(settings) > weight_of(launch) ? 1 : launches + 1;
    launch = std::move(settings);
    line = command.front().line;
  }
  Settings all = read_command(reader.slurm, source);
  all.update(launch);
  all.defaults = reader.variables().defaults();
  std::ranges::copy(reader.remarks, std::back_inserter(all.remarks));
  for (const auto& [name, value] : given) {
    if (const std::string own = Variables::word_of(reader.variables().value_of(name), 0).text; own != value)
      all.remarks.push_back(
          fmt::format("The script itself sets {} to {}, so --var has no effect on it.", name, quote(own)));
  }
  if (launches > 1)
    all.remarks.push_back(
        fmt::format("There are {} launches, and only the last, on line {}, was checked.", launches, line));
  return all;
}

Settings read_command_line(const std::vector<std::string>& words, const Given& given) {
  if (words.size() == 1) return read_script(words.front(), "", given);
  // Quoted again, but with any $NAME that the user's shell was kept from still open to --var.
  std::string text;
  for (const std::string& word : words) {
    const size_t name = name_length(word);
    const bool is_assignment = name > 0 && word.substr(name).starts_with('=');
    text += is_assignment ? word.substr(0, name + 1) + '"' : "\"";
    for (const char c : word.substr(is_assignment ? name + 1 : 0))
      (text += c == '"' || c == '\\' ? "\\" : "") += c;
    text += "\" ";
  }
  return read_script(text, "", given);
}

}  // namespace cplab::preflight
