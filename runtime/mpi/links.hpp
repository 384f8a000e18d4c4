#pragma once

#include <mpi.h>

#include <memory>

#include "runtime/processes/cluster.hpp"

namespace cplab::mpi {

/// Throws a MachineError with MPI's own words unless `code` is success.
void check(int code);

/// Each owns a copy of MPI_COMM_WORLD, whose errors are returned.
std::unique_ptr<processes::Mailbox> make_mailbox(MPI_Comm world);
std::shared_ptr<processes::Wire> make_wire(MPI_Comm world);

}  // namespace cplab::mpi
