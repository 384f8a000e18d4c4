#pragma once

#include <string>

namespace cplab {

/// Replaces no-break spaces by ordinary ones. Text that was copied from a web page or a chat often has them.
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
