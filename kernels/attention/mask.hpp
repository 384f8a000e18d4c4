#pragma once

#include <cstdint>
#include <optional>

#include "support/names.hpp"

namespace cplab {

enum class MaskKind { causal, full, window };
inline Names names_of(MaskKind /*tag*/) {
  return {"causal", "full", "window"};
}

/// Query i sees key j when nearest <= i - j <= farthest.
struct Band {
  static constexpr int64_t kUnbounded = int64_t{1} << 40;

  int64_t nearest = -kUnbounded;
  int64_t farthest = kUnbounded;

  bool operator==(const Band&) const = default;
};

/// Which keys of its own document a query sees.
struct Mask {
  MaskKind kind = MaskKind::causal;
  int64_t window = 0;  ///< For a window mask, how many keys a query sees, including its own.

  /// Returns the mask as a band, where i and j are positions in the document.
  Band band() const {
    if (kind == MaskKind::full) return {};
    return {0, kind == MaskKind::window ? window - 1 : Band::kUnbounded};
  }
};

/// Makes a mask from a user's two settings, either of which may be missing. If they conflict, it throws an
/// InputError that names them with `prefix` in front.
Mask make_mask(std::optional<MaskKind> kind, std::optional<int64_t> window, std::string_view prefix);

}  // namespace cplab
