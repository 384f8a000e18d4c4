#include <gtest/gtest.h>

#include <cstdlib>

#include "runtime/memory.hpp"

int main(int argc, char** argv) {
  // Properties are seeded, so that a failure repeats. RC_PARAMS="seed=7 max_success=1000" looks further.
  setenv("RC_PARAMS", "seed=1 max_success=100", /*overwrite=*/0);
  cplab::install_allocator();
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
