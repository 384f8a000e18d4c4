#pragma once

#include <string>
#include <vector>

#include "step/scenario.hpp"
#include "support/json_text.hpp"

namespace cplab {

/// One property of a scenario that a bug may depend on, such as {"layout", "zigzag"} or {"packed", "yes"}.
struct Trait {
  std::string name;
  std::string value;

  bool operator==(const Trait&) const = default;
};

/// Returns the scenario's traits. Every scenario has the same names in the same order.
std::vector<Trait> traits_of(const Scenario& scenario);

/// Counts which kinds of scenario failed, and finds the kinds that never did.
class TraitMap {
 public:
  void add(const Scenario& scenario, bool failed) { draws_.push_back({traits_of(scenario), failed}); }

  /// Returns, for each value of each trait, how many scenarios had it and how many of those failed.
  Json counts() const;

  /// Returns a few trait values under which nothing failed. They are chosen greedily: each covers the most
  /// passing scenarios that the earlier ones have not. The list ends where the passes could be chance.
  Json hiding_places() const;

 private:
  struct Draw {
    std::vector<Trait> traits;
    bool failed;
  };

  struct Count {
    Trait trait;
    int64_t tried = 0;
    int64_t failed = 0;
  };

  static std::vector<Count> count(const std::vector<Draw>& draws);

  std::vector<Draw> draws_;
};

}  // namespace cplab
