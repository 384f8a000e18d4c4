#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "reports/sections/sections.hpp"
#include "support/arithmetic.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

constexpr size_t kMostExplained = 12;
constexpr int64_t kColumns = 64;

/// Returns two lines with one character for each stretch of tokens. The first plots the stretch's worst
/// error, and the second gives the last digit of the rank that holds it.
std::vector<Fact> strips_of(const Json& profile) {
  constexpr std::array kBars{"▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const std::vector<double> shares = profile.at("shares");
  const int64_t width = std::max<int64_t>(ceil_div(std::ssize(shares), kColumns), 1);
  std::string errors;
  std::string ranks;
  for (int64_t first = 0; first < std::ssize(shares); first += width) {
    const auto worst = std::max_element(shares.begin() + first,
                                        shares.begin() + std::min(first + width, std::ssize(shares)));
    errors +=
        *worst <= 1 ? "." : kBars.at(std::min(static_cast<size_t>(std::log10(*worst)), kBars.size() - 1));
    const Json& rank = profile.at("ranks").at(worst - shares.begin());
    ranks += rank.is_null() ? '-' : static_cast<char>('0' + rank.get<unsigned>() % 10);
  }
  return {{"Error", errors}, {"Rank", ranks}};
}

bool may_be_rounding(const Json* difference) {
  return difference->value("may_be_rounding", false);
}

std::string diagnosis_of(const Json& difference) {
  return may_be_rounding(&difference) ? "rounding?" : text_of(difference, "diagnosis");
}

Tone mismatch_tone(const Json& difference) {
  if (difference.at("verdict") == "match") return Tone::plain;
  return may_be_rounding(&difference) ? Tone::mild : Tone::bad;
}

Table summary_table(const Results& all) {
  Table table({"tensor", "shape", "compared", "rounded to", "verdict", "diagnosis", ">max error", ">in norm",
               ">of tolerance"});
  for (const Json* one : all) {
    const Json& axis = one->at("seq_dim");
    const auto share = [](double value) {
      if (!std::isfinite(value)) return std::string();
      return value < 10 ? fmt::format("{:.0f}%", 100 * value) : fmt::format("{:.3g}x", value);
    };
    const auto error = [](double value) {
      return std::isfinite(value) ? format_error(value) : std::string();
    };
    table.add(
        {text_of(*one, "tensor"), plain(one->at("shape")), axis.is_null() ? "whole" : "along " + plain(axis),
         one->at("precision") == "exact" ? "" : text_of(*one, "precision"), text_of(*one, "verdict"),
         diagnosis_of(*one), formatted(*one, "max_error", error), formatted(*one, "relative_norm", error),
         formatted(*one, "share_of_tolerance", share)},
        "", mismatch_tone(*one));
  }
  return table;
}

}  // namespace

Results mismatches_of(const Json& report) {
  Results mismatches = results_of(report, "difference");
  std::erase_if(mismatches, [](const Json* one) { return one->at("verdict") == "match"; });
  std::ranges::stable_partition(mismatches, std::not_fn(may_be_rounding));
  return mismatches;
}

Section mismatch_section(const Json& difference) {
  const Json& rank = difference.at("rank");
  const Json& token = difference.at("token");
  std::string first = difference.value("place", token.is_null() ? "" : "token " + plain(token));
  if (!rank.is_null()) first += (first.empty() ? "rank " : " on rank ") + plain(rank);
  if (const std::optional<double> wrong = number_of(difference, "wrong_tokens"); wrong > 0)
    first += fmt::format("; {} of {} wrong", with_commas(difference.at("wrong_tokens")),
                         counted(difference.at("profile").at("tokens"), "token"));
  return {.title = fmt::format("{}: {}", text_of(difference, "tensor"), diagnosis_of(difference)),
          .facts = without_empty({{"Pattern", text_of(difference, "message")}, {"First", first}}),
          .tone = mismatch_tone(difference)};
}

Sections difference_summary(const Json& report) {
  const Results all = results_of(report, "difference");
  if (all.empty()) return {};
  const Json dumps = report.value("dumps", Json());
  const std::string title =
      dumps.is_null() ? "Tensors"
                      : fmt::format("{} against CP {}, in the {} layout", text_of(dumps, "reference"),
                                    plain(dumps.at("cp")), text_of(dumps, "layout"));
  const auto doubtful = std::ranges::count_if(all, may_be_rounding);
  const std::string reading =
      mismatches_of(report).empty() ? " Any differences are within rounding error."
      : doubtful > 0 ? fmt::format(" Of the mismatches, {} may be only rounding error.", doubtful)
                     : "";
  return {{title,
           summary_table(all),
           {fmt::format("{}: {}.{}", counted(std::ssize(all), "tensor"), tally(all, "verdict"), reading)}}};
}

Sections difference_sections(const Json& report) {
  const Results mismatches = mismatches_of(report);
  Sections sections;
  bool has_strips = false;
  for (const Json* one : mismatches) {
    Section& section = sections.emplace_back(mismatch_section(*one));
    if (one->contains("profile")) {
      std::ranges::move(strips_of(one->at("profile")), std::back_inserter(section.facts));
      has_strips = true;
    }
    // Mismatches that may be rounding come last and share one explanation, so only the first is shown.
    if (sections.size() == kMostExplained || may_be_rounding(one)) break;
  }
  const size_t explained = sections.size();
  std::ranges::move(difference_summary(report), std::back_inserter(sections));
  if (has_strips) {
    sections.back().notes.emplace_back(
        "Each error line runs from the first token to the last. A dot means that the error is within the "
        "tolerance, and each taller bar means ten times more. The line below gives the last digit of the "
        "rank that holds those tokens.");
  }
  if (mismatches.size() > explained)
    sections.back().notes.push_back(
        fmt::format("The JSON and HTML reports explain the other {} too.", mismatches.size() - explained));
  return sections;
}

}  // namespace cplab
