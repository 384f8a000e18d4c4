// cplab_tests [--transport=mpi|nccl|store] [--timeout=SECONDS] [GoogleTest's flags]
//
// With a transport, under a launcher, the Conformance tests run on its processes. `store` is nccl with a
// stand-in for the GPU's process group.
#include <gtest/gtest.h>

#include <cstdlib>

#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"
#include "runtime/processes/launcher.hpp"
#include "tests/runtime/collectives.hpp"
#include "tests/runtime/store_group.hpp"

namespace {

std::string flag(int argc, char** argv, const std::string& name, std::string value) {
  for (const std::string word : std::span(argv, argc)) {
    if (word.starts_with(name + "=")) value = word.substr(name.size() + 1);
  }
  return value;
}

int run_on_processes(const std::string& transport, double timeout) {
  using namespace cplab;
  const auto cluster = (transport == "mpi"    ? join_mpi
                        : transport == "nccl" ? join_nccl
                                              : join_with_store_groups)(timeout);
  transport_under_test.cluster = cluster.get();
  if (transport == "nccl")
    transport_under_test.device = &cuda_device(processes::find_launcher().value().local_rank);
  if (GTEST_FLAG_GET(filter) == "*") GTEST_FLAG_SET(filter, "Conformance.*");
  GTEST_FLAG_SET(catch_exceptions, false);
  try {
    const int status = RUN_ALL_TESTS();
    cluster->close(0);
    return status;
  } catch (const std::exception& error) {
    cluster->abandon(error);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  // Properties are seeded, so that a failure repeats. RC_PARAMS="seed=7 max_success=1000" looks further.
  setenv("RC_PARAMS", "seed=1 max_success=100", /*overwrite=*/0);
  cplab::install_allocator();
  const cplab::ThreadCount one(1);  // ctest runs a test on every core.
  testing::InitGoogleTest(&argc, argv);
  const std::string transport = flag(argc, argv, "--transport", "threads");
  return transport == "threads"
             ? RUN_ALL_TESTS()
             : run_on_processes(transport, std::stod(flag(argc, argv, "--timeout", "120")));
} catch (const std::exception& error) {
  cplab::print_error(error.what());
  return cplab::kHarnessFailed;
}
