// A convolution that lacks its halo, or a scan its state, is wrong from an edge on, and recovers.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "verify/diff/patterns.hpp"

namespace cplab::diff {
namespace {

constexpr int64_t kSlack = 1;  // The nearest token can be right by chance.

struct Side {
  const char* name;
  const char* words;
  bool after;
  bool before;
};

struct Reach {
  int64_t tokens = 0;
  int64_t edges = 0;
};

/// `bounds` are the edges in order, between the two ends of the sequence, which are none.
std::optional<Reach> reach_from(const std::vector<int64_t>& bounds, const Side& side, const TokenSet& wrong) {
  std::map<size_t, int64_t> nearest;  // For each edge that has wrong tokens.
  std::map<size_t, int64_t> room;  // For each stretch that has some: how far a token can be from its edges.
  std::map<std::pair<size_t, size_t>, int64_t> runs;  // For each edge and stretch: how far its errors go.
  Reach reach;
  for (const Range run : wrong.runs()) {
    // Each step takes the run's tokens that lie in one stretch and are nearest to one edge.
    for (int64_t first = run.begin, last = 0; first < run.end(); first = last + 1) {
      const size_t next = std::ranges::upper_bound(bounds, first) - bounds.begin();
      const bool follows = side.after && next > 1;
      const bool precedes = side.before && next + 1 < bounds.size();
      if (!follows && !precedes) return std::nullopt;
      const int64_t start = bounds[next - 1];
      const int64_t end_token = bounds[next] - 1;
      const int64_t middle = !follows ? start - 1 : precedes ? (start + end_token) / 2 : end_token;
      const bool is_early = first <= middle;
      last = std::min(run.end() - 1, is_early ? middle : end_token);
      const size_t edge = is_early ? next - 1 : next;
      const int64_t distance = is_early ? first - start : end_token - last;
      int64_t& least = nearest.emplace(edge, distance).first->second;
      least = std::min(least, distance);
      room[next] = (bounds[next] - start) / (follows && precedes ? 2 : 1);
      const int64_t extent = distance + last - first + 1;
      runs[{edge, next}] = std::max(runs[{edge, next}], extent);
      reach.tokens = std::max(reach.tokens, extent);
    }
  }
  int64_t all = 0;
  int64_t beyond = 0;
  for (const auto& entry : room) {
    all += entry.second;
    beyond += std::max<int64_t>(entry.second - reach.tokens, 0);
  }
  int64_t covered = 0;
  for (const auto& entry : runs) covered += entry.second;
  // Errors must start at their edge, go on with few gaps, and leave enough of the way to the next edge clean
  // to show that they end.
  const bool start_there =
      std::ranges::all_of(nearest, [](const auto& entry) { return entry.second <= kSlack; });
  if (!start_there || 3 * wrong.count() < 2 * covered || beyond == 0 || 8 * beyond < all) return std::nullopt;
  reach.edges = std::ssize(nearest);
  return reach;
}

std::vector<int64_t> bounds_of(std::vector<int64_t> edges, int64_t tokens) {
  edges.insert(edges.end(), {0, tokens});
  std::ranges::sort(edges);
  edges.erase(std::ranges::unique(edges).begin(), edges.end());
  return edges;
}

}  // namespace

std::optional<Pattern> errors_at_edges(const Pairing& pairing, const Survey& survey) {
  if (!survey.wrong.is_whole()) return std::nullopt;
  std::vector<int64_t> documents;
  for (const Document& document : pairing.documents) documents.push_back(document.first);
  std::vector<int64_t> both = pairing.placement.chunk_starts();
  both.insert(both.end(), documents.begin(), documents.end());
  std::vector<int64_t> chunks;
  std::ranges::set_difference(pairing.placement.chunk_starts(), documents, std::back_inserter(chunks));

  struct Edges {
    const char* name;
    const std::vector<int64_t>* tokens;
    const char* cause;
  };
  constexpr const char* kLost = "A halo or a state does not cross from one chunk to the next";
  for (const Side& side : {Side{"after", "just after", true, false},
                           {"before", "just before", false, true},
                           {"both", "on either side of", true, true}}) {
    for (const auto& [name, tokens, cause] :
         {Edges{"document", &documents, "A convolution or a state reaches from one document into the next"},
          {"chunk", &chunks, kLost},
          {"chunk and document", &both, kLost}}) {
      const std::vector<int64_t> bounds = bounds_of(*tokens, pairing.reference.rows());
      const std::optional<Reach> reach = reach_from(bounds, side, survey.wrong);
      if (!reach) continue;
      return Pattern{
          Diagnosis::edges,
          fmt::format("The errors are only {} {} edges: up to {} from the edge, at {} of {}. {}{}.",
                      side.words, name, counted(reach->tokens, "token"), reach->edges,
                      counted(std::ssize(bounds) - 2, "edge"), cause,
                      side.after ? "" : " going backward, or labels are shifted after the cut"),
          {{"edges", name}, {"side", side.name}, {"reach", reach->tokens}}};
    }
  }
  return std::nullopt;
}

}  // namespace cplab::diff
