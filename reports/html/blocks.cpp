#include <algorithm>
#include <array>

#include "reports/html/html.hpp"
#include "support/text.hpp"

namespace cplab::html {

Markup table(const Table& table) {
  const std::vector<size_t> columns = table.used_columns();
  Markup rows;
  std::vector<Table::Line> lines = table.lines();
  std::stable_partition(lines.begin() + 1, lines.end(),
                        [](const Table::Line& line) { return line.tone == Tone::bad; });
  for (const auto& [cells, note, tone] : lines) {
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
    rows += markup("<tr class=\"{}\">{}</tr>\n", class_of(tone), row);
  }
  return markup("<div class=\"scroll\" tabindex=\"0\"><table>\n{}</table></div>\n", rows);
}

Markup notes(const std::vector<std::string>& notes) {
  Markup all;
  for (const std::string& note : notes) all += markup("<p class=\"note\">{}</p>\n", note);
  return all;
}

Markup sections(Sections sections, std::string_view heading) {
  // What comes before the first failure or warning says what was read, so it stays in front.
  const auto is_plain = [](const Section& section) { return section.tone == Tone::plain; };
  std::stable_partition(std::ranges::find_if_not(sections, is_plain), sections.end(),
                        [](const Section& section) { return section.tone == Tone::bad; });
  Markup all;
  for (const Section& section : sections) {
    Markup own;
    if (section.shows_title() && section.title != heading) own += markup("<h3>{}</h3>\n", section.title);
    if (!section.facts.empty()) own += facts(section.facts);
    if (section.table.has_rows()) own += table(section.table);
    own += notes(section.notes);
    all += is_plain(section) ? own
                             : markup("<div class=\"flagged {}\">\n{}</div>\n", class_of(section.tone), own);
  }
  return all;
}

Markup facts(const std::vector<Fact>& facts, const Markup& more) {
  Markup all;
  for (const auto& [label, text, is_command, tone] : facts)
    all += markup("<dt>{}</dt><dd class=\"{}\">{}</dd>\n", label, class_of(tone),
                  is_command ? markup("<code>{}</code>", text) : markup("{}", text));
  return markup("<dl>\n{}{}</dl>\n", all, more);
}

const char* class_of(Tone tone) {
  return std::array{"", "good", "mild", "bad"}.at(static_cast<size_t>(tone));
}

bool has_failed(const Json* result) {
  return tone_of(*result) == Tone::bad;
}

Markup badge(const Json& result) {
  std::string words = state_of(result);
  std::ranges::replace(words, '_', ' ');
  return markup(R"(<span class="badge {}">{}</span>)", class_of(tone_of(result)),
                words.empty() ? "listed" : words);
}

}  // namespace cplab::html
