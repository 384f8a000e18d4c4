#pragma once

#include <string_view>

namespace cplab {

/// Returns cplab's own name for a dtype or strategy that frameworks spell in another way, such as "bfloat16"
/// for "bf16" or "ring" for "p2p". Any other text is returned as it is. `name` must already be `folded`.
std::string_view canonical_name(std::string_view name);

}  // namespace cplab
