#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "reports/sections/sections.hpp"
#include "support/text.hpp"
#include "support/wording.hpp"

namespace cplab {
namespace {

constexpr size_t kMostNamed = 4;
constexpr size_t kMostShown = 20;

/// Returns the SHAPE of a trial that is named SUBJECT/OFFER/SHAPE.
std::string shape_of(const Json& trial) {
  const std::string name = text_of(trial, "name");
  return name.substr(name.rfind('/', name.find(':')) + 1);
}

std::string offer_of(const Json& trial) {
  const std::string name = text_of(trial, "name");
  return name.substr(0, name.rfind('/', name.find(':')));
}

Results those(const Results& trials, const std::function<bool(const Json&)>& is_kept) {
  Results kept;
  std::ranges::copy_if(trials, std::back_inserter(kept), [&](const Json* trial) { return is_kept(*trial); });
  return kept;
}

std::string some_shapes(const Results& trials) {
  std::vector<std::string> shapes;
  for (const Json* trial : trials) {
    if (shapes.size() < kMostNamed) shapes.push_back(shape_of(*trial));
  }
  return fmt::format(
      "{}{}", fmt::join(shapes, "  "),
      trials.size() > kMostNamed ? fmt::format("  and {} more", trials.size() - kMostNamed) : "");
}

/// Returns a key that is the same for failures that look like one bug.
std::string symptom_of(const Json& trial) {
  const std::string verdict = text_of(trial, "verdict");
  const bool has_wording = verdict != "wrong" && verdict != "hang";
  return one_line({offer_of(trial), verdict, trial.contains("alone"), text_of(trial, "flaw"),
                   trial.value("explanation", Json()), text_of(trial, "source"),
                   has_wording ? wording_of(text_of(trial, "message")) : ""});
}

/// Picks the trial to show. It prefers one with the shape and the error of a public report, which a reader
/// may recognise.
const Json& example_of(const Results& alike) {
  return *std::ranges::max(alike, {}, [](const Json* trial) {
    const Json links = trial->value("cases", Json::array());
    const Json shapes = trial->value("shape_of", Json::array());
    return !links.empty() && std::ranges::count(shapes, links.front().at("case")) > 0;
  });
}

Section failure_section(const Results& alike) {
  const Json& example = example_of(alike);
  std::vector<Fact> facts = trial_facts(example);
  facts.insert(facts.begin(), {"Trial", shape_of(example)});
  facts.push_back({"Also", some_shapes(those(alike, [&](const Json& trial) { return &trial != &example; }))});
  return {.title = fmt::format("{}: {}, in {}", offer_of(example), text_of(example, "verdict"),
                               counted(std::ssize(alike), "trial")),
          .facts = without_empty(std::move(facts)),
          .tone = Tone::bad};
}

Table offer_table(const Results& trials) {
  const std::vector<std::string> verdicts{"pass",    "refused", "unsupported", "skipped",
                                          "garbled", "crash",   "hang",        "wrong"};
  std::vector<std::string> headings{"offer", "op"};
  for (const std::string& verdict : verdicts) headings.push_back(">" + verdict);
  Table table(headings);
  for (const auto& [offer, own] : group_by(trials, offer_of)) {
    std::vector<std::string> cells{offer, text_of(*own.front(), "op")};
    for (const std::string& verdict : verdicts) {
      const auto count =
          std::ranges::count_if(own, [&](const Json* trial) { return trial->at("verdict") == verdict; });
      cells.push_back(count == 0 ? "" : with_commas(count));
    }
    const bool fails = std::ranges::any_of(own, [](const Json* trial) { return is_new_failure(*trial); });
    table.add(cells, "", fails ? Tone::bad : Tone::plain);
  }
  return table;
}

Table declined_table(const Results& trials) {
  Table table({"offer", "verdict", ">trials"});
  const auto is_declined = [](const Json& trial) {
    return trial.at("failed") == false && trial.at("verdict") != "pass";
  };
  for (const auto& [symptom, alike] : group_by(those(trials, is_declined), symptom_of)) {
    const Json& first = *alike.front();
    table.add({offer_of(first), text_of(first, "verdict"), with_commas(std::ssize(alike))},
              text_of(first, "message"));
  }
  return table;
}

std::string subject_title(const Json& report) {
  const Json subject = report.at("environment").value("subject", Json());
  if (subject.is_null()) return "The subject";
  std::vector<std::string> versions;
  for (const auto& [package, version] : subject.at("versions").items())
    versions.push_back(package + " " + plain(version));
  return text_of(subject, "name") + (versions.empty() ? "" : fmt::format(" ({})", fmt::join(versions, ", ")));
}

std::string joined(const Json& texts, const char* separator) {
  return fmt::format("{}", fmt::join(texts.get<std::vector<std::string>>(), separator));
}

/// Says which known bugs predict a wrong training step or, if none does, where it first departs from CP 1.
void add_explanation(const Json& trial, std::vector<Fact>& facts) {
  for (const Json& cause : trial.value("causes", Json::array())) {
    facts.push_back({"Cause", fmt::format("{}. {}", text_of(cause, "name"), text_of(cause, "summary"))});
    if (cause.at("name") == "state-restarts")
      facts.push_back({"Modules", joined(trial.value("modules", Json::array()), ", ")});
    facts.push_back({"Remedy", text_of(cause, "remedy")});
  }
  for (const Json& names : trial.value("equals", Json::array()))
    facts.push_back({"Or", joined(names, " with ") + ", which gives the same result on this batch."});
  if (!trial.contains("explanation") || !trial.at("explanation").empty() || trial.at("verdict") != "wrong")
    return;
  facts.push_back({"Cause", trial.contains("search_cut_short")
                                ? "Not found in the time allowed. Raise --timeout to try every known bug."
                                : "None of the known bugs predicts this result."});
  if (const Json place = trial.value("departs", Json()); !place.is_null()) {
    const std::string module = text_of(place, "module");
    facts.push_back(
        {"Departs", fmt::format("First in the {} pass, {}.", text_of(place, "pass"),
                                module.empty() ? "outside the model's submodules" : "in " + module)});
  }
}

/// Returns the notes that say what the subject's training steps ran.
std::vector<std::string> step_notes(const Json& report) {
  const Json subject = report.at("environment").value("subject", Json::object());
  std::vector<std::string> notes;
  if (subject.contains("model") && subject.contains("shims"))
    notes.push_back(fmt::format("Model: {}, shrunk to {}.", text_of(subject.at("model"), "name"),
                                text_of(subject.at("model"), "summary")));
  for (const Json& shim : subject.value("shims", Json::array())) notes.push_back("Shim: " + plain(shim));
  if (subject.contains("not_run"))
    notes.push_back(
        "These training steps run only if --offer names them: " + joined(subject.at("not_run"), ", ") + ".");
  return notes;
}

}  // namespace

std::vector<Fact> trial_facts(const Json& trial) {
  std::vector<Fact> facts{{"Result", text_of(trial, "message")}, {"At", text_of(trial, "source")}};
  add_explanation(trial, facts);
  if (const std::string error = text_of(trial, "error_at_cp_1"); !error.empty()) {
    const bool is_same = error.find(text_of(trial, "message")) != std::string::npos;
    facts.push_back({"At CP 1", is_same ? "The step fails in the same way without CP."
                                        : "The step fails without CP too: " + error});
  }
  if (trial.at("verdict") == "refused" && trial.at("failed") == true)
    facts.push_back(
        {"Why", "The subject refused an ordinary shape, which a correct implementation accepts."});
  if (trial.contains("alone")) {
    facts.push_back({"Alone", fmt::format("Run alone in fresh processes, this trial gives \"{}\". The "
                                          "failure depends on earlier calls, or on chance.",
                                          text_of(trial.at("alone"), "verdict"))});
  }
  if (const Json shrunk = trial.value("shrunk", Json());
      !shrunk.is_null() && shrunk.at("name") != trial.at("name"))
    facts.push_back({"Shrunk to", fmt::format("{}: {}", shape_of(shrunk), text_of(shrunk, "message"))});
  for (const Json& link : trial.value("cases", Json::array()))
    facts.push_back({"Known bug", fmt::format("{} ({})", text_of(link, "case"), text_of(link, "source"))});
  facts.push_back({"Script", text_of(trial, "script")});
  if (trial.contains("rerun")) facts.push_back({"Rerun", rerun_of(trial), /*is_command=*/true});
  return without_empty(std::move(facts));
}

Sections verification_sections(const Json& report) {
  const Results trials = results_of(report, "trial");
  if (trials.empty()) return {};
  Sections sections;
  const Results fresh = those(trials, is_new_failure);
  const std::vector<ResultGroup> symptoms = group_by(fresh, symptom_of);
  for (const ResultGroup& group : symptoms) {
    if (sections.size() < kMostShown) sections.push_back(failure_section(group.results));
  }
  if (Table declined = declined_table(trials); declined.has_rows())
    sections.push_back({"Trials that were declined or skipped, which do not count as failures", declined});

  Section& summary = sections.emplace_back(Section{subject_title(report), offer_table(trials)});
  const auto known = std::ssize(those(trials, [](const Json& trial) { return trial.at("known") == true; }));
  summary.notes.push_back(fmt::format("{}, with {}{}.", counted(std::ssize(trials), "trial"),
                                      counted(std::ssize(fresh), known > 0 ? "new failure" : "failure"),
                                      known > 0 ? fmt::format(" and {} known", with_commas(known)) : ""));
  if (symptoms.size() > kMostShown)
    summary.notes.push_back(fmt::format("The JSON report has {} more.",
                                        counted(std::ssize(symptoms) - std::ssize(sections) + 2, "symptom")));
  if (std::ranges::all_of(trials, [](const Json* trial) { return trial->at("verdict") == "unsupported"; }))
    summary.notes.emplace_back("The subject supports none of these trials, so nothing was verified.");
  for (const auto& [offer, own] : group_by(trials, offer_of)) {
    const auto has = [&](const char* verdict) {
      return std::ranges::any_of(own, [&](const Json* trial) { return trial->at("verdict") == verdict; });
    };
    if (has("skipped") && !has("pass"))
      summary.notes.push_back(offer + " was given up before any trial passed, which fails the run.");
  }
  std::ranges::move(step_notes(report), std::back_inserter(summary.notes));
  for (const Json& entry : report.value("no_longer_failing", Json::array()))
    summary.notes.push_back(fmt::format("Listed in --known, but did not fail: {}", plain(entry)));
  return sections;
}

}  // namespace cplab
