#pragma once

#include <string>
#include <vector>

#include "step/scenario.hpp"
#include "support/json_text.hpp"

namespace cplab {

/// One side of a scenario that a bug may depend on: {"layout", "zigzag"}, {"padding", "none"}.
struct Trait {
  std::string name;
  std::string value;

  bool operator==(const Trait&) const = default;
};

/// The same names in the same order for every scenario.
std::vector<Trait> traits_of(const Scenario& scenario);

/// Which kinds of scenario failed, and which never did.
class TraitMap {
 public:
  void add(const Scenario& scenario, bool failed) { draws_.push_back({traits_of(scenario), failed}); }

  /// For each value of each trait: how many scenarios had it, and how many of those failed.
  Json counts() const;

  /// A few values under which nothing failed, each the one that accounts for most of the passes that those
  /// before it leave. One that is too rare to tell from chance is left out.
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
