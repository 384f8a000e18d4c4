#include "kernels/attention/mask.hpp"

#include <fmt/format.h>

#include "support/error.hpp"

namespace cplab {

Mask make_mask(std::optional<MaskKind> kind, std::optional<int64_t> window, std::string_view prefix) {
  const Mask mask{kind.value_or(window ? MaskKind::window : MaskKind::causal), window.value_or(0)};
  if (window.has_value() == (mask.kind == MaskKind::window)) return mask;
  throw InputError(fmt::format("{0}mask is \"{1}\", but {0}window is {2}.", prefix, name_of(mask.kind),
                               window ? "given" : "missing"),
                   "Give a window with the mask \"window\", and with no other.");
}

}  // namespace cplab
