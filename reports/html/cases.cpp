#include <algorithm>

#include "reports/html/html.hpp"

namespace cplab::html {
namespace {

std::string verdict_of(const Json* item) {
  return item->value("verdict", "listed");
}

bool is_finding(const Json* item) {
  return std::string_view(tone_of(verdict_of(item))) == "bad";
}

Markup source_of(const Json& item) {
  const std::string source = text_of(item, "source");
  if (source.empty()) return {};
  const std::optional<std::string> link = link_of(item);
  const Markup shown =
      link ? markup(R"(<a href="{}" rel="noreferrer">{}</a>)", *link, source) : markup("{}", source);
  return markup("<dt>Source</dt><dd>{} {}</dd>\n", shown, text_of(item, "source_title"));
}

}  // namespace

Markup cases(const Json& report) {
  Results items = results_of(report, "case");
  if (items.empty()) return {};
  std::ranges::stable_partition(items, is_finding);
  Markup all;
  for (const Json* item : items) {
    const Markup more =
        markup("{}<dt>Rerun</dt><dd><code>{}</code></dd>\n", source_of(*item), rerun_of(*item));
    const Json& scenario = item->value("fixed", Json()).contains("scenario")
                               ? item->at("fixed").at("scenario")
                               : item->at("scenario");
    all += markup(
        "<details class=\"case\"{}>\n<summary>{} <b>{}</b> <span>{}</span></summary>\n{}{}</details>\n",
        is_finding(item) || items.size() == 1 ? " open" : "", badge(verdict_of(item)), text_of(*item, "id"),
        text_of(*item, "title"), facts(case_facts(*item), more),
        token_map(scenario, item->value("multiple", int64_t{1})));
  }
  return all += notes({kCaseCaveat});
}

}  // namespace cplab::html
