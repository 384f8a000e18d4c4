#pragma once

#include <string>
#include <vector>

#include "support/json_text.hpp"

namespace cplab {

/// One way in which two runs' environments differ.
struct Difference {
  enum class Kind {
    hardware,  ///< Times cannot be compared, nor rounding.
    setup,     ///< The same goes for how ranks were run.
    seed,      ///< The inputs differ, and so their rounding does.
    other      ///< Versions and limits, whose effect is what a comparison is for.
  };

  Kind kind;
  std::string what;  ///< "CPU"
  std::string before;
  std::string after;

  std::string describe() const;
};

std::vector<Difference> differences(const Json& old_environment, const Json& new_environment);

/// "threads, cpu, 1": the same for runs that have no difference in their setup.
std::string setup_of(const Json& environment);

}  // namespace cplab
