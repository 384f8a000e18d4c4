#include "diagnose/launch/data.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "support/arithmetic.hpp"
#include "support/error.hpp"
#include "support/fasta.hpp"
#include "support/jsonl.hpp"

namespace cplab::preflight {
namespace {

constexpr int64_t kLongestRecord = int64_t{1} << 40;
constexpr int64_t kEvo2Halo = 6;         // The short filter's taps, less one.
constexpr int64_t kEvo2Unwrapped = 127;  // The shortest sequence that the medium filter does not wrap round.

int64_t applied_by(const Launch& job) {
  if (job.is(Framework::verl)) return job.cp() > 1 ? 2 * job.tp() * job.cp() : job.tp();
  if (job.is(Framework::nemo))
    return job.cp() * (job.has_sequence_parallelism() ? std::max<int64_t>(8 * job.tp(), 16) : 16);
  const bool cuts_windows = job.runs("pretrain-") && !job.is_packed();
  const bool packs_in_batch = job.is_packed() && folded(job.name(Key::packed)).ends_with("in-batch-packing");
  if (cuts_windows || packs_in_batch || (job.is(Framework::swift) && !job.has(Key::cached_dataset)))
    return job.length_multiple();
  return job.number_or(Key::pad_multiple, 1);
}

std::string describe(const Finding::Record& record) {
  return fmt::format("Record {}{} has {}", with_commas(record.number),
                     record.name.empty() ? "" : " (" + quote(record.name) + ")",
                     counted(record.length, "token"));
}

/// Judges each record as it comes, and keeps only so many findings.
class DataJudge {
 public:
  DataJudge(const Launch& job, int64_t most_listed)
      : padding_(job),
        rule_(job.describe_length_rule()),
        most_listed_(most_listed),
        is_evo2_(job.is(Framework::evo2)) {
    if (is_evo2_ && job.cp() > 1) least_for_halo_ = round_up(2 * job.cp() * kEvo2Halo, padding_.needed);
    if (job.is(Framework::verl) && job.cp() > 1) least_for_verl_ = job.cp() * job.tp();
    if (job.is(Framework::swift)) example_ = "swift-packed-length";
    if (is_evo2_) example_ = "evo2-odd-length";
  }

  void add(Finding::Record record, DataSummary& summary) {
    record.padded = round_up(std::max(padding_.arriving(record.length), least_for_halo_), padding_.needed) -
                    padding_.added;
    summary.multiple = std::lcm(padding_.needed, padding_.applied);
    summary.padding += record.padded - record.length;
    if (record.length < least_for_verl_) {
      list("short-record", Severity::warning, record, "verl-short-sample", [&] {
        return std::pair(fmt::format("fewer than CP x TP = {}", least_for_verl_),
                         std::string("Leave it out, or use a verl that has the fix."));
      });
    }
    if (!longest_ || record.length > longest_->length) longest_ = record;
    if (record.number % padding_.rows_per_batch == 0) end_batch(summary);
  }

  void end_batch(DataSummary& summary) {
    if (!longest_) return;
    const Finding::Record record = *std::exchange(longest_, std::nullopt);
    const int64_t length = padding_.arriving(record.length);
    if (length != record.padded + padding_.added) {
      ++summary.breaking;
      summary.first_breaking_length = summary.first_breaking_length.value_or(length);
      list("record-length", Severity::error, record, example_, [&] {
        return std::pair(
            length < least_for_halo_
                ? fmt::format("and each of its chunks under {} needs {} for the short filter's halo", rule_,
                              kEvo2Halo)
                : fmt::format("and {} needs a multiple of {}{}", rule_, padding_.needed,
                              padding_.added > 0 ? " with the BOS token" : ""),
            fmt::format("Pad {} to {}, mask the {} and trim the output.", with_commas(record.length),
                        with_commas(record.padded), counted(record.padded - record.length, "extra token")));
      });
    }
    if (is_evo2_ && record.padded < kEvo2Unwrapped) {
      list("short-record", Severity::warning, record, "evo2-fft-wrap-around", [&] {
        return std::pair(
            std::string("so few that the medium filter may wrap round, and leak later tokens"),
            fmt::format("Pad it to {}.", round_up(kEvo2Unwrapped, padding_.needed) - padding_.added));
      });
    }
  }

  Findings findings() && {
    for (const auto& [rule, count] : counts_) {
      if (count.first <= most_listed_) continue;
      findings_.push_back(
          {count.second,
           fmt::format("{} more records have the same problem.", with_commas(count.first - most_listed_)),
           "Raise --max-records to list them.", "", rule});
    }
    return std::move(findings_);
  }

 private:
  /// `explain` gives the end of the message and the remedy, and is called only for a record that is listed.
  template <class Explain>
  void list(const char* rule, Severity severity, const Finding::Record& record, const std::string& example,
            const Explain& explain) {
    auto& [count, gravity] = counts_[rule];
    gravity = severity;
    if (++count > most_listed_) return;
    const auto [why, remedy] = explain();
    findings_.push_back(
        {severity, fmt::format("{}, {}.", describe(record), why), remedy, example, rule, true, record});
  }

  Padding padding_;
  std::string rule_;
  int64_t most_listed_;
  bool is_evo2_;
  int64_t least_for_halo_ = 0;
  int64_t least_for_verl_ = 0;
  std::string example_;
  std::optional<Finding::Record> longest_;  // Of the batch so far.
  std::map<std::string, std::pair<int64_t, Severity>> counts_;
  Findings findings_;
};

}  // namespace

void scan_data(const std::filesystem::path& path, const LengthListener& listener) {
  InputFile file(path);
  const std::string_view start = file.peek();
  const auto has_line_with = [&](char first) {
    return trim(start).starts_with(first) || start.find(std::string{'\n', first}) != std::string_view::npos;
  };
  if (trim(start).empty()) throw InputError("it is empty.", "Give FASTA, JSONL or a list of lengths.");
  if (trim(start).starts_with('[') && trim(trim(start).substr(1)).starts_with('{'))
    throw InputError("it is one JSON list of objects.",
                     "Give one object to a line, as jq -c '.[]' writes them.");
  // A table's cells may hold any text.
  std::string first_line(trim(start).substr(0, trim(start).find_first_of("\r\n")));
  std::ranges::replace_if(first_line, [](char c) { return c == ';' || c == '\t'; }, ',');
  const auto is_heading = [](std::string_view cell) { return is_length_heading(std::string(cell)); };
  if (!first_line.starts_with('>') && std::ranges::any_of(split(first_line, ','), is_heading))
    return scan_length_list(file, listener);
  if (has_line_with('{')) return scan_jsonl(file, listener);
  if (!has_line_with('>')) return scan_length_list(file, listener);
  int64_t length = 0;
  scan_fasta(file, {[&](std::string_view letters) { length += std::ssize(letters); },
                    [&](const std::string& name) { listener(name, std::exchange(length, 0)); }});
}

Padding::Padding(const Launch& launch)
    : needed(launch.length_multiple()),
      applied(applied_by(launch)),
      added(launch.is_on(Key::prepend_bos) ? 1 : 0),
      least_length(launch.settings().number(Key::min_length) == 0 ? 0 : launch.number_or(Key::min_length, 0)),
      // With several replicas, the file's order does not say which records meet.
      rows_per_batch(launch.is(Framework::evo2) && launch.has(Key::micro_batch) && launch.dp() == 1
                         ? launch.number(Key::micro_batch)
                         : 1) {}

int64_t Padding::arriving(int64_t length) const {
  return round_up(std::max(length + added, least_length), applied);
}

DataSummary judge_data(const std::filesystem::path& path, const Launch& launch, int64_t most_listed,
                       Verdict& verdict) {
  std::optional<DataJudge> judge;
  const auto prepare = [&](const Launch& job, Findings& /*findings*/) {
    judge.emplace(job, most_listed);
    return false;
  };
  verdict.apply({"record-length", prepare}, launch);

  DataSummary summary;
  scan_data(path, [&](std::string_view name, int64_t length) {
    check_range("a record's length", length, 0, kLongestRecord);
    summary.shortest = ++summary.records == 1 ? length : std::min(summary.shortest, length);
    summary.longest = std::max(summary.longest, length);
    summary.tokens = check_range("the number of tokens", summary.tokens + length, 0, INT64_MAX / 4);
    if (judge) judge->add({summary.records, std::string(name), length}, summary);
  });
  if (summary.tokens == 0)
    throw InputError("it holds no tokens.", "Give at least one record a length above 0.");
  if (!judge) return summary;
  judge->end_batch(summary);
  if (summary.breaking == 0) verdict.passed.emplace_back("record-length");
  std::ranges::move(std::move(*judge).findings(), std::back_inserter(verdict.findings));
  return summary;
}

}  // namespace cplab::preflight
