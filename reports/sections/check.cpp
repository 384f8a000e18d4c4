#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "reports/sections/sections.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

constexpr size_t kRecordsShown = 10;

std::string joined(const Json& names) {
  return fmt::format("{}", fmt::join(names.get<std::vector<std::string>>(), ", "));
}

std::string describe_data(const Json& data) {
  if (data.is_null()) return "";
  const int64_t tokens = data.at("tokens");
  std::string text =
      fmt::format("{} of {} to {} tokens, {} in all.", counted(data.at("records"), "record"),
                  with_commas(data.at("shortest")), with_commas(data.at("longest")), with_commas(tokens));
  if (data.at("records") == 1) text = fmt::format("1 record of {}.", counted(tokens, "token"));
  if (data.at("multiple").is_null()) return text;
  const int64_t padding = data.at("padding");
  return fmt::format("{} {} will break. Padding each to a multiple of {} adds {}, or {:.2g}%.", text,
                     with_commas(data.at("breaking")), plain(data.at("multiple")), counted(padding, "token"),
                     100 * static_cast<double>(padding) / static_cast<double>(tokens));
}

Sections understood(const Json& launch) {
  Table table({"setting", "value", "from"});
  for (const Json& value : launch.at("settings")) {
    const std::string place = value.at("line").is_null() ? "" : ", line " + plain(value.at("line"));
    table.add(
        {text_of(value, "setting"), text_of(value, "value").substr(0, 40), text_of(value, "written") + place},
        value.at("resolved") == true ? "" : "unresolved");
  }
  std::vector<std::string> sizes;
  for (const auto& [key, label] : {std::pair("world_size", "world size"),
                                   {"dp", "DP"},
                                   {"length_multiple", "lengths in multiples of"}}) {
    if (!launch.at(key).is_null()) sizes.push_back(fmt::format("{} {}", label, plain(launch.at(key))));
  }
  std::vector<Fact> facts{{"Sizes", fmt::format("{}", fmt::join(sizes, ", "))},
                          {"Unresolved", joined(launch.at("unresolved"))},
                          {"Defaults", keys_on_one_line(launch.at("defaults"))},
                          {"Data", describe_data(launch.value("data", Json()))}};
  for (const Json& run : launch.value("runs", Json::array()))
    facts.push_back({"Run", fmt::format("{}, {}: {}", text_of(run, "name"), text_of(run, "outcome"),
                                        text_of(run, "message"))});
  facts.push_back({"Passed", joined(launch.at("passed"))});
  const std::string framework = text_of(launch, "framework");
  const std::string title = framework == "unknown" ? "A launch whose framework cplab does not recognise"
                                                   : "A launch of " + framework;
  return {{title, table},
          {.title = table.has_rows() ? "What follows from these settings" : title,
           .facts = without_empty(std::move(facts))}};
}

/// Explains the first finding in words, and lists the records that break the same rule in a table.
Section section_of(const Results& findings) {
  const Json& first = *findings.front();
  Section section{
      .title = fmt::format("{}: {}", first.at("checked") == true ? text_of(first, "severity") : "not checked",
                           text_of(first, "rule")),
      .table = Table({">record", "name", ">length", ">pad to"}),
      .facts =
          without_empty({{"Problem", text_of(first, "message")},
                         {"Remedy", text_of(first, "remedy")},
                         {"Affected", text_of(first, "affected")},
                         {"Fixed in", text_of(first, "fixed_in")},
                         {"Example", first.contains("case") ? "cplab repro " + text_of(first, "case") : ""}}),
      .tone = first.at("severity") == "error" ? Tone::bad : Tone::mild};
  for (size_t i = 0; findings.size() > 1 && i < std::min(findings.size(), kRecordsShown); ++i) {
    const Json& one = *findings[i];
    const bool has_name = one.at("record") != plain(one.at("record_number"));
    section.table.add({with_commas(one.at("record_number")),
                       has_name ? text_of(one, "record").substr(0, 60) : "", with_commas(one.at("length")),
                       with_commas(one.at("padded_length"))});
  }
  if (findings.size() > kRecordsShown) {
    section.notes.push_back(
        fmt::format("The --json and --csv reports list {} more.",
                    with_commas(std::ssize(findings) - std::ssize(section.table.lines()) + 1)));
  }
  return section;
}

std::string verdict_of(const Results& findings) {
  const auto count = [&](const char* severity, bool checked) {
    return std::ranges::count_if(findings, [&](const Json* one) {
      return one->at("severity") == severity && one->at("checked") == checked;
    });
  };
  const int64_t unchecked = count("warning", false);
  return fmt::format(
      "{}, {}{}.", count("error", true) > 0 ? "This launch will break" : "No error was found",
      "with " + counted(count("warning", true), "warning"),
      unchecked > 0 ? fmt::format("; {} could not be checked", counted(unchecked, "item")) : "");
}

}  // namespace

Sections check_sections(const Json& report) {
  const Results findings = results_of(report, "finding");
  Sections sections;
  if (report.contains("launch")) sections = understood(report.at("launch"));
  int64_t serial = 0;
  const auto group_of = [&](const Json& one) {
    return one.contains("record") ? text_of(one, "rule") + text_of(one, "case") : std::to_string(++serial);
  };
  for (const ResultGroup& group : group_by(findings, group_of)) sections.push_back(section_of(group.results));
  if (!sections.empty()) sections.push_back({.notes = {verdict_of(findings)}});
  return sections;
}

}  // namespace cplab
