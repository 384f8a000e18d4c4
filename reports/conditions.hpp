#pragma once

#include <string>
#include <vector>

#include "support/json_text.hpp"

namespace cplab {

/// One way in which two runs' environments differ.
struct Difference {
  enum class Kind {
    hardware,  ///< The machines differ, so times and errors cannot be compared.
    setup,     ///< The ranks were run differently, so times and errors cannot be compared.
    cache,     ///< The caches were in different states, so times cannot be compared.
    seed,      ///< The inputs differ, so errors cannot be compared.
    other      ///< A version or a limit differs. A comparison is meant to show the effect.
  };

  Kind kind;
  std::string what;  ///< For example, "CPU".
  std::string before;
  std::string after;

  std::string describe() const;
};

std::vector<Difference> differences(const Json& old_environment, const Json& new_environment);

/// Returns a key such as "threads, cpu, 1", which is equal for two runs if their ranks were run in the same
/// way.
std::string setup_of(const Json& environment);

}  // namespace cplab
