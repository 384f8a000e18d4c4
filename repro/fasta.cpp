#include "repro/fasta.hpp"

#include <fmt/format.h>

#include <cctype>

#include "runtime/machine.hpp"
#include "support/error.hpp"
#include "support/input_file.hpp"
#include "support/limits.hpp"

namespace cplab {
namespace {

constexpr size_t kLongestHeader = 1000;  // The rest of a header is description, which nothing uses.

/// Far less than a step takes for a token, so that no file that could run is refused here.
constexpr int64_t kLeastBytesPerToken = 100;

/// Takes a character at a time, so that a line of any length needs no room of its own.
class Parser {
 public:
  void take(char c) {
    if (c == '\n' || c == '\r') {
      if (c == '\r' || previous_ != '\r') ++line_;
      place_ = Place::line_start;
    } else if (place_ == Place::header) {
      if (records_.back().name.size() < kLongestHeader) records_.back().name += c;
    } else if (place_ != Place::comment && c != ' ' && c != '\t') {
      take_visible(c);
    }
    previous_ = c;
  }

  std::vector<Record> finish() && {
    if (tokens_ == 0) throw InputError("it holds no sequence.", kFormat);
    for (size_t i = 0; i < records_.size(); ++i) {
      const std::string_view header = trim(records_[i].name);
      records_[i].name = header.empty() ? fmt::format("record {}", i + 1)
                                        : std::string(header.substr(0, header.find_first_of(" \t")));
    }
    return std::move(records_);
  }

 private:
  enum class Place { line_start, header, comment, sequence };
  static constexpr const char* kFormat = "Give FASTA: a line such as >name, and then the sequence's letters.";

  void take_visible(char c) {
    if (place_ == Place::line_start && (c == ';' || c == '#')) {
      place_ = Place::comment;
    } else if (place_ == Place::line_start && c == '>') {
      check_range("the number of records", std::ssize(records_) + 1, 1, limits::kSamples);
      records_.emplace_back();
      place_ = Place::header;
    } else {
      place_ = Place::sequence;
      take_letter(c);
    }
  }

  void take_letter(char c) {
    if (records_.empty())
      throw InputError(fmt::format("line {} comes before any >name line.", line_), kFormat);
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalpha(byte) == 0 && c != '-' && c != '*' && c != '.') {
      throw InputError(fmt::format("line {} has {} in its sequence.", line_, quote({&c, 1})),
                       "A sequence holds letters, and - . or * for gaps and stops; remove anything else.");
    }
    Record& record = records_.back();
    if (std::ssize(record.sequence) == limits::kSequenceTokens) {
      throw InputError(fmt::format("record {} ({}) is past the limit of {}.", records_.size(),
                                   quote(record.name), counted(limits::kSequenceTokens, "token")),
                       "Split it into shorter records.");
    }
    if (++tokens_ % limits::kSequenceTokens == 0) {
      require_free_memory(fmt::format("a step on its first {}", counted(tokens_, "token")),
                          static_cast<double>(tokens_ * kLeastBytesPerToken), "Use fewer records.");
    }
    record.sequence += static_cast<char>(std::toupper(byte));
  }

  std::vector<Record> records_;
  Place place_ = Place::line_start;
  int64_t line_ = 1;
  int64_t tokens_ = 0;
  char previous_ = '\0';
};

}  // namespace

std::vector<Record> read_fasta(const std::filesystem::path& path) {
  InputFile file(path);
  Parser parser;
  for (auto piece = file.read(); !piece.empty(); piece = file.read()) {
    for (const char c : piece) parser.take(c);
  }
  return std::move(parser).finish();
}

}  // namespace cplab
