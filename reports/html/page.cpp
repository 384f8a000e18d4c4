#include <algorithm>

#include "reports/formats.hpp"
#include "reports/html/html.hpp"
#include "reports/result_types.hpp"

namespace cplab {
namespace {

Markup summary_of(const Json& report) {
  Markup tiles;
  for (const Headline& line : headlines(report))
    tiles +=
        markup("<li class=\"{}\"><b>{}</b> {}</li>\n", html::class_of(line.tone), line.figure, line.what);
  Markup all = tiles.empty() ? Markup() : markup("<ul class=\"tiles\">\n{}</ul>\n", tiles);
  if (report.contains("error"))
    all += markup("<p class=\"failure\">The run failed: {}</p>\n", text_of(report, "error"));
  return all;
}

/// Returns true if one of the type's headline figures is a failure.
bool shows_failure(const ResultType& type, const Json& report) {
  const Results results = results_of(report, type.name);
  return type.headlines != nullptr && !results.empty() &&
         std::ranges::count(type.headlines(results), Tone::bad, &Headline::tone) > 0;
}

Markup sources_of(const Json& report) {
  Table table({"started", "command", "status", "hardware", "name"});
  for (const Json& source : report.value("sources", Json::array())) {
    table.add({text_of(source, "started"), text_of(source, "command"), text_of(source, "status"),
               describe_hardware(source.at("hardware")), text_of(source, "path")},
              source.at("current") == true ? "" : "in the trends only");
  }
  return html::sections({{"Reports", table}});
}

}  // namespace

std::string to_html(const Json& report) {
  Markup links;
  Markup body;
  const auto add = [&](const char* id, const char* heading, const Markup& inside) {
    if (inside.empty()) return;
    links += markup(R"(<a href="#{}">{}</a>)", id, heading);
    body += markup("<section id=\"{}\">\n<h2>{}</h2>\n{}</section>\n", id, heading, inside);
  };
  const Json& environment = report.at("environment");
  std::vector<const ResultType*> types = result_types_in(&Places::html);
  std::ranges::stable_partition(types, [&](const ResultType* type) { return shows_failure(*type, report); });
  for (const ResultType* type : types) {
    add(type->anchor, type->heading,
        type->html != nullptr ? type->html(report) : html::sections(type->sections(report), type->heading));
  }
  add("environment", "Environment",
      markup("{}{}", html::facts(environment_facts(report)), sources_of(report)));

  const std::string title = "cplab " + text_of(report, "command");
  const Markup head = markup(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{}: {}</title>
)",
                             title, text_of(report, "status"));
  const Markup page = markup(R"(</head>
<body>
<header>
<h1>{} {}</h1>
<p class="note">{} · {}</p>
{}<nav>{}</nav>
</header>
<main>
{}</main>
</body>
</html>
)",
                             title, html::badge(report), text_of(environment, "started"),
                             describe_hardware(environment.at("hardware")), summary_of(report), links, body);
  return fmt::format("{}<style>\n{}</style>\n{}", head.str(), html::stylesheet(), page.str());
}

}  // namespace cplab
