#pragma once

#include <string>

namespace cplab {

/// Text that has been through a web page or a chat has no-break spaces where its author typed spaces.
inline void restore_spaces(std::string& text) {
  size_t kept = text.find("\xc2\xa0");
  if (kept == std::string::npos) return;
  for (size_t next = kept; next < text.size(); ++next) {
    const bool is_one = text.compare(next, 2, "\xc2\xa0") == 0;
    text[kept++] = is_one ? ' ' : text[next];
    if (is_one) ++next;
  }
  text.resize(kept);
}

}  // namespace cplab
