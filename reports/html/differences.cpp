#include <algorithm>
#include <cmath>

#include "reports/html/chart.hpp"
#include "reports/html/html.hpp"
#include "support/text.hpp"

namespace cplab::html {
namespace {

constexpr double kStripLeft = 62;
constexpr double kStripWidth = 720;
constexpr double kStripTop = 10;
constexpr double kStripHeight = 110;
constexpr double kLowestDecade = -2;
constexpr int kStripColours = 10;

/// The colours start again after kStripColours ranks.
Markup rank_legend(const Json& ranks) {
  int count = 0;
  for (const Json& rank : ranks) count = std::max(count, rank.is_null() ? 0 : rank.get<int>() + 1);
  std::vector<Series> colours;
  for (int rank = 0; rank < std::min(count, kStripColours); ++rank) {
    colours.push_back({rank + kStripColours < count
                           ? fmt::format("ranks {}, {}, ...", rank, rank + kStripColours)
                           : fmt::format("rank {}", rank)});
  }
  return legend(colours);
}

/// Draws a bar for each stretch of tokens, in the colour of its rank. Its height is log10(error / tolerance).
Markup error_plot(const Json& profile) {
  const std::vector<double> shares = profile.at("shares");
  const int64_t tokens = profile.at("tokens");
  const int64_t each = profile.at("bin_tokens");
  if (shares.empty()) return {};
  const double highest = std::clamp(std::ceil(std::log10(std::max(std::ranges::max(shares), 1.0))), 1.0, 9.0);
  const auto y_of = [&](double share) {
    const double decade = std::clamp(std::log10(std::max(share, 1e-30)), kLowestDecade + 0.1, highest);
    return kStripTop + kStripHeight * (highest - decade) / (highest - kLowestDecade);
  };
  const double step = kStripWidth / static_cast<double>(shares.size());
  Markup inside;
  for (int64_t i = 0; i < std::ssize(shares); ++i) {
    const Json& rank = profile.at("ranks").at(i);
    inside += markup(
        R"(<rect class="{}" x="{:.2f}" y="{:.1f}" width="{:.2f}" height="{:.1f}"><title>token {}, {}: {:.3g} times the tolerance</title></rect>)",
        rank.is_null() ? "padding" : fmt::format("c{}", rank.get<unsigned>() % kStripColours),
        kStripLeft + step * static_cast<double>(i), y_of(shares[i]), step,
        kStripTop + kStripHeight - y_of(shares[i]), with_commas(i * each),
        rank.is_null() ? "no rank" : "rank " + plain(rank), shares[i]);
  }
  const auto label = [&](double x, double y, const char* side, const std::string& text) {
    inside += markup(R"(<text x="{:.1f}" y="{:.1f}" class="{}">{}</text>)", x, y, side, text);
  };
  inside += markup(R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/>)", kStripLeft,
                   kStripLeft + kStripWidth, y_of(1));
  label(kStripLeft - 5, y_of(1) + 3.5, "end", "tolerance");
  label(kStripLeft - 5, kStripTop + 3.5, "end", fmt::format("{:g}x", std::pow(10, highest)));
  label(kStripLeft, kStripTop + kStripHeight + 15, "", "token 0");
  label(kStripLeft + kStripWidth, kStripTop + kStripHeight + 15, "end", with_commas(tokens - 1));
  return markup(
      "<figure class=\"errors\"><svg viewBox=\"0 0 {} {}\" role=\"img\" aria-label=\"Error by "
      "position\">{}</svg>"
      "<figcaption>Error by position. Each bar is the largest error in a stretch of tokens, as a multiple of "
      "the tolerance, in the colour of the rank that holds it.</figcaption>{}</figure>\n",
      kStripLeft + kStripWidth + 4, kStripTop + kStripHeight + 20, inside, rank_legend(profile.at("ranks")));
}

}  // namespace

Markup differences(const Json& report) {
  Markup all = sections(conclusion_sections(report));
  Results mismatches = mismatches_of(report);
  mismatches.resize(std::min(mismatches.size(), kMostTensorRows));
  for (const Json* one : mismatches) {
    all += sections({mismatch_section(*one)});
    if (one->contains("profile")) all += error_plot(one->at("profile"));
  }
  return all += sections(difference_summary(report, /*mismatches_first=*/true));
}

}  // namespace cplab::html
