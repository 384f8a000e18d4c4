#include "verify/subjects/known.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <sstream>

#include "support/error.hpp"
#include "support/json_fields.hpp"
#include "support/spaces.hpp"

namespace cplab::subjects {
namespace {

constexpr const char* kRemedy =
    "Write a verdict and a trial's name, as in: crash megatron/batch/cp:2/rows:83626. Begin a comment with "
    "#.";

Known::Entry parse_line(const std::string& line) {
  std::istringstream stream(line);
  std::vector<std::string> words;
  for (std::string word; stream >> word;) words.push_back(word);
  if (words.size() > 2 || words.back().find_first_of("/*") == std::string::npos ||
      words.back().find_first_of(";\"") != std::string::npos)
    throw InputError(fmt::format("{} does not describe a known failure.", quote(trim(line))), kRemedy);
  Known::Entry entry{.pattern = words.back()};
  if (words.size() == 2) entry.verdict = parse_name<Verdict>("the verdict", words.front());
  return entry;
}

std::vector<Known::Entry> failures_in(const Json& report) {
  const Field field(report, "");
  if (!report.contains("results"))
    throw InputError("it is JSON, but not a report from cplab verify.", kRemedy);
  std::vector<Known::Entry> entries;
  for (const Field& result : field.at("results").list()) {
    if (result.at("type").text() == "trial" && result.at("failed").boolean())
      entries.push_back({result.at("verdict").choice<Verdict>(), result.at("name").text()});
  }
  return entries;
}

std::string line_of(const Known::Entry& entry) {
  return entry.verdict ? name_of(*entry.verdict) + " " + entry.pattern : entry.pattern;
}

}  // namespace

Known Known::parse(std::string_view text) {
  Known known;
  if (trim(text).starts_with('{')) {
    known.entries_ = failures_in(parse_json(text));
    return known;
  }
  std::string plain(text);
  restore_spaces(plain);
  int64_t number = 0;
  for (const std::string_view raw : split(plain, plain.find('\n') == std::string::npos ? '\r' : '\n')) {
    ++number;
    const std::string line(trim(raw.substr(0, raw.find('#'))));
    if (!line.empty())
      known.entries_.push_back(reading(fmt::format("line {}", number), [&] { return parse_line(line); }));
  }
  return known;
}

bool Known::accepts(const std::string& name, Verdict verdict) {
  bool accepted = false;
  for (Entry& entry : entries_) {
    if (entry.verdict.value_or(verdict) == verdict &&
        fnmatch(entry.pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0)
      accepted = entry.is_used = true;
  }
  return accepted;
}

std::vector<std::string> Known::unused() const {
  std::vector<std::string> lines;
  for (const Entry& entry : entries_) {
    if (!entry.is_used) lines.push_back(line_of(entry));
  }
  return lines;
}

std::string known_text(const Json& report) {
  std::string text =
      "# Failures that cplab verify --known accepts: a verdict and a trial, where * stands for any text.\n";
  for (const Known::Entry& entry : failures_in(report)) text += line_of(entry) + '\n';
  return text;
}

}  // namespace cplab::subjects
