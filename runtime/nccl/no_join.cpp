// Stands in for join.cpp in a build without NCCL.
#include "runtime/processes/cluster.hpp"
#include "support/error.hpp"

namespace cplab {

std::unique_ptr<Cluster> join_nccl(double /*timeout_seconds*/) {
  throw MachineError(
      "this build of cplab has no nccl transport.\n"
      "Use --transport threads or mpi, or build where there is a GPU (or with CPLAB_CUDA=on) and nccl.h.");
}

}  // namespace cplab
