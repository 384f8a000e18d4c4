#pragma once

#include <string>
#include <vector>

#include "support/json_text.hpp"

namespace cplab {

/// Whether a user's framework can run a benchmark row's strategy at the row's shape. Rows time cplab's own
/// kernels, which take more shapes than any framework does.
struct FrameworkSupport {
  std::string who;      ///< The framework and its name for the strategy, or what it uses in its place.
  bool exists = true;   ///< False if the operator's framework does not have the strategy at all.
  std::string refusal;  ///< Why the framework cannot run this row. It is empty if it can.
  std::vector<std::string> caveats;  ///< Sentences on the versions or settings that the row needs.
};

/// Looks up a `bench` row. Everything is empty at CP 1, where nothing is exchanged, and for an operator that
/// stands for no framework's.
FrameworkSupport framework_support(const Json& row);

}  // namespace cplab
