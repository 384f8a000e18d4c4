// Makes MPI fail on request, through its profiling interface: these definitions take the place of the
// library's own, which stay available as PMPI_*.
#include <mpi.h>

#include "tests/runtime/broken_link.hpp"

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
int MPI_Improbe(int source, int tag, MPI_Comm comm, int* flag, MPI_Message* message, MPI_Status* status) {
  if (cplab::broken_link == cplab::BrokenLink::mailbox && (source == MPI_ANY_SOURCE || source == 2))
    return MPI_ERR_OTHER;
  return PMPI_Improbe(source, tag, comm, flag, message, status);
}

int MPI_Testall(int count, MPI_Request* requests, int* flag, MPI_Status* statuses) {
  if (cplab::broken_link == cplab::BrokenLink::wire) return MPI_ERR_OTHER;
  return PMPI_Testall(count, requests, flag, statuses);
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
