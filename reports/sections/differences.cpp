#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <set>

#include "reports/sections/sections.hpp"
#include "support/arithmetic.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

constexpr size_t kMostExplained = 12;
constexpr size_t kMostTensorsNamed = 4;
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
  if (difference.contains("missing") && difference.at("verdict") != "match") return "missing";
  return may_be_rounding(&difference) ? "rounding?" : text_of(difference, "diagnosis");
}

std::string how_compared(const Json& difference) {
  if (difference.contains("missing")) {
    const std::string side = text_of(difference, "missing");
    return side == "both" ? "in neither run" : side == "cp" ? "not under CP" : "only under CP";
  }
  if (difference.contains("parameter_shards")) return "FSDP shards";
  const Json& axis = difference.at("seq_dim");
  return axis.is_null() ? "whole" : "along " + plain(axis);
}

/// Lists the first few names, as in "a, b, c, d and 17 more".
std::string some_of(const Json& names) {
  std::vector<std::string> shown;
  for (size_t i = 0; i < std::min(names.size(), kMostTensorsNamed); ++i) shown.push_back(names.at(i));
  const auto more = static_cast<int64_t>(names.size() - shown.size());
  return fmt::format("{}{}", fmt::join(shown, ", "),
                     more > 0 ? fmt::format(" and {} more", with_commas(more)) : "");
}

Tone mismatch_tone(const Json& difference) {
  if (difference.at("verdict") == "match") return Tone::plain;
  return may_be_rounding(&difference) ? Tone::mild : Tone::bad;
}

/// Returns the tensors that would only repeat the explanation of the first two in their group.
std::set<std::string> repeated_mismatches(const Json& report) {
  std::set<std::string> names;
  if (!report.contains("conclusion")) return names;
  for (const Json& group : report.at("conclusion").at("groups")) {
    const Json& own = group.at("tensors");
    for (size_t i = 2; i < own.size(); ++i) names.insert(own.at(i).get<std::string>());
  }
  return names;
}

Table summary_table(const Results& all) {
  Table table({"tensor", "shape", "compared", "rounded to", "verdict", "diagnosis", ">max error", ">in norm",
               ">of tolerance"});
  for (const Json* one : all) {
    const auto share = [](double value) {
      if (!std::isfinite(value)) return std::string();
      return value < 10 ? fmt::format("{:.0f}%", 100 * value) : fmt::format("{:.3g}x", value);
    };
    const auto error = [](double value) {
      return std::isfinite(value) ? format_error(value) : std::string();
    };
    table.add({text_of(*one, "tensor"), plain(one->at("shape")), how_compared(*one),
               one->at("precision") == "exact" ? "" : text_of(*one, "precision"), text_of(*one, "verdict"),
               diagnosis_of(*one), formatted(*one, "max_error", error),
               formatted(*one, "relative_norm", error), formatted(*one, "share_of_tolerance", share)},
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
  if (number_of(difference, "wrong_tokens") > 0) {
    first += fmt::format("; {} of {} wrong", with_commas(difference.at("wrong_tokens")),
                         counted(difference.at("shape").at(difference.at("seq_dim").get<size_t>()), "token"));
  }
  return {.title = fmt::format("{}: {}", text_of(difference, "tensor"), diagnosis_of(difference)),
          .facts = without_empty({{"Pattern", text_of(difference, "message")}, {"First", first}}),
          .tone = mismatch_tone(difference)};
}

Sections difference_summary(const Json& report, bool mismatches_first) {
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
  std::vector<std::string> notes{
      fmt::format("{}: {}.{}", counted(std::ssize(all), "tensor"), tally(all, "verdict"), reading)};
  Results rows = all;
  if (mismatches_first || rows.size() > kMostTensorRows)
    std::ranges::stable_partition(rows, [](const Json* one) { return one->at("verdict") != "match"; });
  if (rows.size() > kMostTensorRows) {
    rows.resize(kMostTensorRows);
    notes.push_back(fmt::format("The table shows {} of them, and the JSON report has them all.",
                                with_commas(kMostTensorRows)));
  }
  return {{title, summary_table(rows), notes}};
}

Sections conclusion_sections(const Json& report) {
  if (!report.contains("conclusion")) return {};
  const Json& conclusion = report.at("conclusion");
  const std::string certainty = text_of(conclusion, "certainty");
  const bool is_lead = certainty == "lead";
  std::vector<Fact> facts{{certainty == "match" ? "Match"
                           : is_lead            ? "Lead"
                                                : "Diagnosis",
                           text_of(conclusion, "summary")},
                          {is_lead ? "May be" : "Cause", text_of(conclusion, "cause")}};
  const Json& groups = conclusion.at("groups");
  for (const Json& group : groups) {
    const Json& names = group.at("tensors");
    if (&group != &groups.front()) facts.push_back({"Also", text_of(group, "text")});
    if (names.size() > 1) facts.push_back({"Tensors", some_of(names)});
  }
  for (const Json& item : conclusion.at("cases"))
    facts.push_back({"Resembles", fmt::format("{}: {}", text_of(item, "id"), text_of(item, "title"))});
  if (certainty != "match" && conclusion.at("cases").empty())
    facts.push_back({"Resembles", "No case of the catalogue."});
  if (conclusion.contains("not_compared"))
    facts.push_back({"Left out", some_of(conclusion.at("not_compared"))});
  facts.push_back({"Dump next", text_of(conclusion, "next")});
  return {{.title = "Conclusion",
           .facts = without_empty(facts),
           .tone = certainty == "match" ? Tone::good
                   : is_lead            ? Tone::mild
                                        : Tone::bad}};
}

Sections difference_sections(const Json& report) {
  const Results mismatches = mismatches_of(report);
  Sections sections;
  bool has_strips = false;
  const std::set<std::string> repeats = repeated_mismatches(report);
  for (const Json* one : mismatches) {
    if (repeats.contains(text_of(*one, "tensor"))) continue;
    Section& section = sections.emplace_back(mismatch_section(*one));
    if (one->contains("profile")) {
      std::ranges::move(strips_of(one->at("profile")), std::back_inserter(section.facts));
      has_strips = true;
    }
    // Mismatches that may be rounding come last and share one explanation, so only the first is shown.
    if (sections.size() == kMostExplained || may_be_rounding(one)) break;
  }
  const size_t explained = sections.size();
  std::ranges::move(difference_summary(report, /*mismatches_first=*/false), std::back_inserter(sections));
  if (has_strips) {
    sections.back().notes.emplace_back(
        "Each error line runs from the first token to the last. A dot means that the error is within the "
        "tolerance, and each taller bar means ten times more. The line below gives the last digit of the "
        "rank that holds those tokens.");
  }
  if (mismatches.size() > explained) {
    sections.back().notes.push_back(
        fmt::format("The JSON {} the other {} too.",
                    mismatches.size() > kMostTensorRows ? "report explains" : "and HTML reports explain",
                    mismatches.size() - explained));
  }
  std::ranges::move(conclusion_sections(report), std::back_inserter(sections));
  return sections;
}

}  // namespace cplab
