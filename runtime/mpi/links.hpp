#pragma once

#include <mpi.h>

#include <memory>
#include <string>

#include "runtime/processes/cluster.hpp"

namespace cplab::mpi {

/// A sentence that gives MPI's own description of the error `code`.
std::string describe_error(int code);

/// Throws a MachineError with that description unless `code` is MPI_SUCCESS.
void check(int code);

/// The mailbox and the wire each need their own duplicate of MPI_COMM_WORLD, set to MPI_ERRORS_RETURN.
std::unique_ptr<processes::Mailbox> make_mailbox(MPI_Comm world);
std::shared_ptr<processes::Wire> make_wire(MPI_Comm world);

}  // namespace cplab::mpi
