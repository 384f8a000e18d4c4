#include "verify/diff/tracing.hpp"

#include <ATen/ATen.h>

#include <algorithm>

namespace cplab::diff {
namespace {

/// The search for one token's source.
struct Trace {
  int64_t token;
  double limit;  ///< The largest share of its tolerance by which a source may be off.
  std::optional<int64_t> source;
  std::vector<double> shares;  ///< For each row of the current band, how far off it is so far.
};

/// Neighbouring tokens can be nearly alike, so a source must fit far better than the token's own reference.
double limit_for(const Pairing& pairing, const Matrix& values, int64_t token) {
  double own = 0;
  for (const Range strip : values.strips()) {
    const Tile tile(values, pairing.reference, pairing.tolerance, {token, 1}, strip);
    for (int64_t i = 0; i < strip.count; ++i) own = std::max(own, tile.share(i));
  }
  return std::min(1.0, own / 4);
}

/// Compares a part of the token's row with the same part of each row of a tile of the reference.
void narrow_down(Trace& trace, const at::Tensor& part, const Tile& tile) {
  const int64_t width = part.numel();
  const auto* values = part.const_data_ptr<double>();
  for (int64_t row = 0; row < std::ssize(trace.shares); ++row) {
    double& share = trace.shares[row];
    for (int64_t i = 0; i < width && share <= trace.limit; ++i)
      share = std::max(share, share_of(error_of(values[i], tile.reference(row * width + i)),
                                       tile.tolerance(row * width + i)));
  }
}

void choose_source(Trace& trace, Range band) {
  for (int64_t row = 0; row < band.count; ++row) {
    const double share = trace.shares[row];
    if (share > trace.limit) continue;
    if (share == trace.limit && trace.source &&
        std::abs(*trace.source - trace.token) <= std::abs(band.begin + row - trace.token))
      continue;
    trace.limit = share;
    trace.source = band.begin + row;
  }
}

}  // namespace

std::vector<std::optional<int64_t>> sources_of(const Pairing& pairing, const std::vector<int64_t>& tokens) {
  const Matrix values = pairing.in_token_order();
  std::vector<Trace> traces;
  std::vector<Matrix> rows;
  for (const int64_t token : tokens) {
    traces.push_back({token, limit_for(pairing, values, token)});
    rows.push_back(values.narrowed({token, 1}).cached(int64_t{1} << 16));
  }
  for (const Range band : values.bands()) {
    for (Trace& trace : traces) trace.shares.assign(band.count, 0);
    for (const Range strip : values.strips()) {
      const auto is_open = [](const Trace& trace) { return std::ranges::min(trace.shares) <= trace.limit; };
      if (strip.begin > 0 && std::ranges::none_of(traces, is_open)) break;
      const Tile tile(pairing.reference, pairing.reference, pairing.tolerance, band, strip);
      for (size_t i = 0; i < traces.size(); ++i)
        narrow_down(traces[i], rows[i].read_doubles({0, 1}, strip), tile);
    }
    for (Trace& trace : traces) choose_source(trace, band);
  }
  std::vector<std::optional<int64_t>> sources;
  // Two large integers can differ and yet be one float64, so that a token seems to be its own source.
  for (const Trace& trace : traces)
    sources.push_back(trace.source == trace.token ? std::nullopt : trace.source);
  return sources;
}

bool is_permutation(const Pairing& pairing) {
  const Matrix values = pairing.in_token_order();
  const Range all{0, values.columns()};
  // A sum of hashes does not depend on the order of its terms.
  std::vector<size_t> balances(all.count);
  const std::hash<double> hash;
  for (const Range band : values.bands()) {
    const std::vector<int> ranks = pairing.placement.ranks_of(band);
    const Tile tile(values, pairing.reference, pairing.tolerance, band, all);
    for (int64_t row = 0; row < band.count; ++row) {
      const int64_t first = row * all.count;
      bool is_wrong = false;
      for (int64_t i = 0; i < all.count; ++i) is_wrong |= ranks[row] >= 0 && tile.share(first + i) > 1;
      for (int64_t i = 0; is_wrong && i < all.count; ++i)
        balances[i] += hash(tile.value(first + i)) - hash(tile.reference(first + i));
    }
  }
  return std::ranges::count(balances, 0) == all.count;
}

}  // namespace cplab::diff
