#include <algorithm>
#include <cmath>
#include <numeric>

#include "include/cplab/layout.hpp"
#include "reports/html/html.hpp"
#include "support/json_fields.hpp"
#include "support/limits.hpp"

namespace cplab::html {
namespace {

constexpr int64_t kMostPieces = 1024;
constexpr size_t kMostPictures = 6;

/// Draws the first `slots` positions of a padded pack, with a lane for each rank.
class Picture {
 public:
  Picture(const Layout& layout, int64_t slots)
      : slots_(static_cast<double>(slots)),
        lane_(std::clamp(192.0 / layout.cp(), 0.5, 16.0)),
        cp_(layout.cp()) {}

  void add(int rank, int64_t first, int64_t count, bool is_padding) {
    if (count <= 0 || static_cast<double>(first) >= slots_) return;
    const std::string place =
        count == 1 ? with_commas(first) : with_commas(first) + " to " + with_commas(first + count - 1);
    shapes_ += markup(
        R"(<rect x="{:.3f}%" y="{:.2f}" width="{:.3f}%" height="{:.2f}" class="{}"><title>rank {}: {} {}</title></rect>)",
        percent(first), rank * lane_, percent(count), lane_ * 0.88,
        is_padding ? "padding" : fmt::format("c{}", rank % 10), rank, is_padding ? "padding at" : "positions",
        place);
  }

  void add_edge(int64_t slot) {
    shapes_ += markup(R"(<line x1="{0:.3f}%" x2="{0:.3f}%" y1="0" y2="100%"/>)", percent(slot));
  }

  Markup figure(const std::string& caption) const {
    Markup labels;
    const int every = static_cast<int>(std::ceil(12 / lane_));
    for (int rank = 0; rank < cp_; rank += every)
      labels += markup(R"(<text x="48" y="{:.1f}" class="end">rank {}</text>)", rank * lane_ + 11, rank);
    return markup(
        R"(<figure class="tokens"><figcaption>{0}</figcaption><div><svg width="54" height="{1:.0f}">{2}</svg>)"
        "<svg height=\"{1:.0f}\" role=\"img\" aria-label=\"{0}\">{3}</svg></div></figure>\n",
        caption, cp_ * lane_, labels, shapes_);
  }

 private:
  double percent(int64_t slots) const { return 100 * static_cast<double>(slots) / slots_; }

  double slots_;
  double lane_;
  int cp_;
  Markup shapes_;
};

/// Returns how many positions, from the start of the pack, fit in a picture.
int64_t slots_shown(const Layout& layout) {
  const Packing& packing = layout.packing();
  if (!layout.has_unbroken_chunks())
    return std::min<int64_t>(packing.slots(), std::max(128, 2 * layout.cp()));
  const int64_t documents = std::max<int64_t>(kMostPieces / layout.chunks_per_document(), 1);
  return packing.cu_seqlens_padded[std::min(documents, packing.documents())];
}

Markup picture_of(const std::string& kind, const Json& cp, const std::vector<int64_t>& lengths, bool packed,
                  int64_t multiple = 1) {
  const Names kinds{"zigzag", "contiguous", "striped"};
  const auto out_of_range = [](int64_t length) { return length < 0 || length > limits::kSequenceTokens; };
  if (std::ranges::count(kinds, kind) == 0 || cp < 1 || cp > limits::kThreadRanks || lengths.empty() ||
      std::ranges::any_of(lengths, out_of_range) || multiple < 1 || out_of_range(multiple))
    return {};
  const auto way = static_cast<LayoutKind>(std::ranges::find(kinds, kind) - kinds.begin());
  const Layout layout(way, cp,
                      Packing::of_documents(packed ? lengths : std::vector{std::ranges::max(lengths)},
                                            std::lcm(multiple, chunks_per_document(way, cp))));
  const Packing& packing = layout.packing();
  const int64_t shown = slots_shown(layout);
  if (shown == 0) return {};

  Picture picture(layout, shown);
  for (int64_t document = 0; document < packing.documents() && packing.cu_seqlens_padded[document] < shown;
       ++document) {
    const int64_t start = packing.cu_seqlens_padded[document];
    for (int64_t index = 0; index < layout.chunks_per_document(); ++index) {
      const Chunk chunk = layout.chunk(document, index);
      const int64_t first = start + chunk.position;
      if (chunk.stride == 1) {
        picture.add(chunk.rank, first, chunk.tokens, false);
        picture.add(chunk.rank, first + chunk.tokens, chunk.slots - chunk.tokens, true);
        continue;
      }
      for (int64_t i = 0; i < std::min(chunk.slots, shown); ++i)
        picture.add(chunk.rank, first + i * chunk.stride, 1, i >= chunk.tokens);
    }
    if (start > 0 && packing.slots_of(document) > 0) picture.add_edge(start);
  }

  const int64_t padding = packing.slots() - packing.tokens();
  return picture.figure(fmt::format(
      "{} at CP {}: {}{}, {}{}", kind, layout.cp(), counted(packing.tokens(), "token"),
      packing.documents() > 1 ? " in " + counted(packing.documents(), "document") : "",
      padding == 0 ? "with no padding"
                   : fmt::format("plus {} of padding, shown in grey", with_commas(padding)),
      shown < packing.slots() ? fmt::format(". Only the first {} positions are shown", with_commas(shown))
                              : ""));
}

std::string layout_of(const Json& row) {
  return row.at("op") == "shard" ? text_of(row, "strategy") : text_of(row.at("shape"), "layout");
}

}  // namespace

Markup token_map(const Json& scenario, int64_t multiple) {
  return picture_of(text_of(scenario, "layout"), scenario.at("cp"), scenario.at("lengths"),
                    scenario.at("packed"), multiple);
}

Markup layouts(const Json& report) {
  Markup all;
  for (const Json* layout : results_of(report, "layout")) {
    const std::vector<int64_t> totals =
        Field(layout->at("cu_seqlens"), "cu_seqlens").integers(0, limits::kSequenceTokens);
    std::vector<int64_t> lengths;
    for (size_t i = 1; i < totals.size(); ++i) lengths.push_back(totals[i] - totals[i - 1]);
    all += picture_of(text_of(*layout, "layout"), layout->at("cp"), lengths, /*packed=*/true);
  }

  // Each layout and source of documents gets one picture, of its shortest length at its largest CP size.
  Results rows = results_of(report, "bench");
  std::erase_if(rows, [](const Json* row) { return row->at("status") != "ok" || layout_of(*row).empty(); });
  std::vector<ResultGroup> groups = group_by(rows, [](const Json& row) {
    return one_line({layout_of(row), text_of(row, "doc_source"), row.at("shape").contains("doc_lengths")});
  });
  groups.resize(std::min(groups.size(), kMostPictures));
  for (const ResultGroup& group : groups) {
    const Json& row = **std::ranges::max_element(group.results, {}, [](const Json* one) {
      return std::pair(one->at("cp").get<int64_t>(), -one->at("seq_len").get<int64_t>());
    });
    all += picture_of(layout_of(row), row.at("cp"),
                      row.at("shape").value("doc_lengths", std::vector<int64_t>(1, row.at("seq_len"))),
                      /*packed=*/true);
  }
  if (!all.empty()) {
    all +=
        notes({"Each rank has a lane, which is filled at the token positions that it holds. Positions run "
               "from left to right, and a vertical line separates two documents."});
  }
  return all;
}

}  // namespace cplab::html
