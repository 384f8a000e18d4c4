#include <gtest/gtest.h>

#include <cstdlib>

#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"

int main(int argc, char** argv) {
  // Properties are seeded, so that a failure repeats. RC_PARAMS="seed=7 max_success=1000" looks further.
  setenv("RC_PARAMS", "seed=1 max_success=100", /*overwrite=*/0);
  cplab::install_allocator();
  const cplab::ThreadCount one(1);  // ctest runs a test on every core.
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
