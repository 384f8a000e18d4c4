#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "support/names.hpp"

namespace cplab {

/// Random choices that are the same on every platform. The C++ standard fixes the output of its engines but
/// not of its distributions, so this class uses none of those.
class Rng {
 public:
  Rng(int64_t seed, int64_t index) : engine_(engine_for(seed, index)) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }

  template <class Value>
  Value among(const std::vector<Value>& values) {
    return values[between(0, std::ssize(values) - 1)];
  }

  template <class Enum>
  std::string name() {
    return std::string(among(names_of(Enum{})));
  }

  int64_t divisor_of(int64_t value) {
    std::vector<int64_t> divisors;
    for (int64_t divisor = 1; divisor <= value; ++divisor) {
      if (value % divisor == 0) divisors.push_back(divisor);
    }
    return among(divisors);
  }

 private:
  static std::mt19937_64 engine_for(int64_t seed, int64_t index) {
    std::seed_seq words{seed, seed >> 32, index, index >> 32};
    return std::mt19937_64(words);
  }

  std::mt19937_64 engine_;
};

}  // namespace cplab
