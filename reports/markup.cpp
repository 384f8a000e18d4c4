#include "reports/markup.hpp"

#include "support/text.hpp"

namespace cplab {

std::string Markup::embed(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    switch (c) {
      case '<':
        escaped += "&lt;";
        break;
      case '>':
        escaped += "&gt;";
        break;
      case '&':
        escaped += "&amp;";
        break;
      case '"':
      case '\'':
      case '\n':  // In an attribute, XML would make it a space.
        escaped += fmt::format("&#{};", static_cast<int>(c));
        break;
      default:
        escaped += c;
    }
  }
  return escaped;
}

}  // namespace cplab
