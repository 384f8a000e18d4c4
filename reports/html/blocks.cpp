#include <algorithm>

#include "reports/html/html.hpp"
#include "support/text.hpp"

namespace cplab::html {

Markup table(const Table& table) {
  const std::vector<size_t> columns = table.used_columns();
  Markup rows;
  for (const auto& [cells, note] : table.lines()) {
    const char* tag = rows.empty() ? "th" : "td";
    Markup row;
    size_t filled = 0;
    for (; filled < columns.size() && columns[filled] < cells.size(); ++filled) {
      const size_t column = columns[filled];
      const bool is_name = table.lines().front().cells[column] == "name";
      row += markup(R"(<{0} class="{1}">{2}</{0}>)", tag,
                    table.is_right_aligned(column) ? "number"
                    : is_name                      ? "name"
                                                   : "",
                    trim(cells[column]));
    }
    if (!note.empty())
      row += markup(R"(<td class="remark" colspan="{}">{}</td>)", columns.size() - filled + 1, note);
    rows += markup("<tr>{}</tr>\n", row);
  }
  return markup("<div class=\"scroll\" tabindex=\"0\"><table>\n{}</table></div>\n", rows);
}

Markup notes(const std::vector<std::string>& notes) {
  Markup all;
  for (const std::string& note : notes) all += markup("<p class=\"note\">{}</p>\n", note);
  return all;
}

Markup sections(const Sections& sections, std::string_view heading) {
  Markup all;
  for (const Section& section : sections) {
    if (section.shows_title() && section.title != heading) all += markup("<h3>{}</h3>\n", section.title);
    if (!section.facts.empty()) all += facts(section.facts);
    if (section.table.has_rows()) all += table(section.table);
    all += notes(section.notes);
  }
  return all;
}

Markup facts(const std::vector<Fact>& facts, const Markup& more) {
  Markup all;
  for (const auto& [label, text, is_command] : facts)
    all += markup("<dt>{}</dt><dd>{}</dd>\n", label,
                  is_command ? markup("<code>{}</code>", text) : markup("{}", text));
  return markup("<dl>\n{}{}</dl>\n", all, more);
}

const char* tone_of(const std::string& state) {
  if (state == "pass" || state == "ok" || state == "reproduced") return "good";
  return state == "skipped" || state == "over_budget" || state == "listed" ? "mild" : "bad";
}

Markup badge(const std::string& state) {
  std::string words = state;
  std::ranges::replace(words, '_', ' ');
  return markup(R"(<span class="badge {}">{}</span>)", tone_of(state), words);
}

}  // namespace cplab::html
