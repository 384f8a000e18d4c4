// Stands in for join.cpp in a build without MPI.
#include "runtime/processes/cluster.hpp"
#include "support/error.hpp"

namespace cplab {

std::unique_ptr<Cluster> join_mpi(double /*timeout_seconds*/) {
  throw MachineError(
      "this build of cplab has no mpi transport.\nUse --transport threads, or install MPI and build again.");
}

}  // namespace cplab
