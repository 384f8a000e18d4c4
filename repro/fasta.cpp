#include "repro/fasta.hpp"

#include <fmt/format.h>

#include <cctype>
#include <utility>

#include "support/error.hpp"
#include "support/fasta.hpp"
#include "support/limits.hpp"
#include "support/machine.hpp"

namespace cplab {
namespace {

/// This is far less than a step needs for each token, so that no file that could run is refused while it is
/// read.
constexpr int64_t kLeastBytesPerToken = 100;

}  // namespace

std::vector<Record> read_fasta(const std::filesystem::path& path) {
  std::vector<Record> records;
  std::string sequence;
  int64_t tokens = 0;
  const auto add_letters = [&](std::string_view letters) {
    for (const unsigned char letter : letters) {
      if (std::ssize(sequence) == limits::kSequenceTokens) {
        throw InputError(fmt::format("record {} is past the limit of {}.", records.size() + 1,
                                     counted(limits::kSequenceTokens, "token")),
                         "Split it into shorter records.");
      }
      if (++tokens % limits::kSequenceTokens == 0) {
        require_free_memory(fmt::format("a step on its first {}", counted(tokens, "token")),
                            static_cast<double>(tokens * kLeastBytesPerToken), "Use fewer records.");
      }
      sequence += static_cast<char>(std::toupper(letter));
    }
  };
  const auto add_record = [&](const std::string& name) {
    const int64_t number = check_range("the number of records", std::ssize(records) + 1, 1, limits::kSamples);
    records.push_back({name.empty() ? fmt::format("record {}", number) : name, std::exchange(sequence, {})});
  };
  InputFile file(path);
  scan_fasta(file, {add_letters, add_record});
  return records;
}

}  // namespace cplab
