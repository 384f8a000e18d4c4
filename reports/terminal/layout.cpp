#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "reports/table.hpp"
#include "reports/terminal/terminal.hpp"
#include "support/text.hpp"

namespace cplab::terminal {
namespace {

constexpr size_t kRunsShown = 8;

std::string joined(std::vector<std::string> items, size_t total, std::string_view separator) {
  if (total > items.size()) items.emplace_back("...");
  return fmt::format("{}", fmt::join(items, separator));
}

/// Writes values as runs, such as "0-3, 12-15", or "0, 2, ... 14" where the step is not 1.
std::string progressions(const std::vector<int64_t>& values) {
  std::vector<std::string> items;
  size_t first = 0;
  while (first < values.size() && items.size() < kRunsShown) {
    const int64_t step = first + 1 < values.size() ? values[first + 1] - values[first] : 1;
    size_t last = first;
    while (last + 1 < values.size() && values[last + 1] - values[last] == step) ++last;
    if (step != 1 && last - first < 4) last = first;
    if (last == first) {
      items.push_back(std::to_string(values[first]));
    } else {
      items.push_back(step == 1
                          ? fmt::format("{}-{}", values[first], values[last])
                          : fmt::format("{}, {}, ... {}", values[first], values[first + 1], values[last]));
    }
    first = last + 1;
  }
  return joined(items, items.size() + values.size() - first, ", ");
}

template <class Format>
std::string first_few(const Json& list, size_t count, std::string_view separator, const Format& format) {
  std::vector<std::string> items;
  for (size_t i = 0; i < std::min(list.size(), count); ++i) items.push_back(format(list[i]));
  return joined(items, list.size(), separator);
}

std::string render_layout(const Json& layout) {
  const int64_t tokens = layout.at("tokens");
  const int64_t padding = layout.at("padding");
  const auto documents = std::ssize(layout.at("cu_seqlens")) - 1;
  std::string text = fmt::format("{} at CP {}: {}{}, ", printable_line(text_of(layout, "layout")),
                                 layout.at("cp").get<int>(), counted(tokens, "token"),
                                 documents > 1 ? " in " + counted(documents, "document") : "");
  text += padding == 0 ? "with no padding\n"
                       : fmt::format("padded by {} to {} ({}a multiple of {})\n", with_commas(padding),
                                     with_commas(tokens + padding), documents > 1 ? "each " : "",
                                     layout.at("multiple").get<int64_t>());
  if (documents > 1) {
    for (const char* key : {"cu_seqlens", "cu_seqlens_padded"}) {
      text += labelled(fmt::format("{:<19}", key), first_few(layout.at(key), 4 * kRunsShown, ", ",
                                                             [](const Json& n) { return n.dump(); }));
    }
  }

  double all_pairs = 0;
  for (const Json& load : layout.at("loads")) all_pairs += load.at("causal_pairs").get<double>();
  Table ranks({">CP rank", ">tokens", ">padding", ">causal work", "positions"});
  for (size_t rank = 0; rank < layout.at("ranks").size(); ++rank) {
    const Json& load = layout.at("loads").at(rank);
    ranks.add({std::to_string(rank), with_commas(load.at("tokens")), with_commas(load.at("padding")),
               fmt::format("{:.1f}%", 100 * load.at("causal_pairs").get<double>() / all_pairs),
               progressions(layout.at("ranks")[rank])});
  }

  Table groups({"group", ">size", "ranks"});
  for (const auto& [name, members] : layout.at("groups").items()) {
    groups.add({name, std::to_string(members.at(0).size()),
                first_few(members, kRunsShown / 2, " ",
                          [](const Json& group) { return "[" + progressions(group) + "]"; })});
  }
  return fmt::format("{}\n{}\n{}", text, ranks.to_text(), groups.to_text());
}

}  // namespace

std::string render_layouts(const Results& layouts) {
  std::vector<std::string> texts;
  for (const Json* layout : layouts) texts.push_back(render_layout(*layout));
  return fmt::format("{}", fmt::join(texts, "\n"));
}

}  // namespace cplab::terminal
