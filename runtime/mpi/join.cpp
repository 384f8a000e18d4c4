#include <fmt/format.h>

#include <array>
#include <cstdlib>

#include "runtime/mpi/links.hpp"
#include "runtime/processes/launcher.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

MPI_Comm copy_of_world() {
  MPI_Comm copy = MPI_COMM_NULL;
  mpi::check(MPI_Comm_dup(MPI_COMM_WORLD, &copy));
  return copy;
}

std::string library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  mpi::check(MPI_Get_library_version(text.data(), &length));
  const std::string_view all = text.data();
  return std::string(trim(all.substr(0, all.find_first_of(",\n"))));
}

processes::Links connect(double timeout_seconds) {
  const double patience = processes::start_up_seconds(timeout_seconds);
  const processes::Deadline deadline(
      patience, fmt::format("not every process has reached MPI_Init after {} s.", patience));
  // Without this, Open MPI 5 aborts as soon as a peer's socket closes, before anyone can say which peer it
  // was.
  setenv("OMPI_MCA_mpi_ft_enable", "1", /*overwrite=*/0);
  int granted = 0;
  mpi::check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &granted));
  if (granted < MPI_THREAD_MULTIPLE)
    throw MachineError("this MPI lacks MPI_THREAD_MULTIPLE, which cplab's watchdog needs.");
  mpi::check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));

  processes::Links links{.environment = {{"mpi", library_version()}}};
  mpi::check(MPI_Comm_rank(MPI_COMM_WORLD, &links.rank));
  mpi::check(MPI_Comm_size(MPI_COMM_WORLD, &links.size));
  if (const auto launcher = processes::find_launcher(); launcher && links.size == 1 && launcher->size > 1) {
    throw MachineError(
        fmt::format("{} started {} processes, but MPI sees this one alone.\nStart them with the mpirun of "
                    "{}, or with srun --mpi=pmix.",
                    launcher->name, launcher->size, library_version()));
  }
  links.mailbox = mpi::make_mailbox(copy_of_world());
  links.wire = mpi::make_wire(copy_of_world());
  return links;
}

}  // namespace

std::string mpi::describe_error(int code) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  return fmt::format("MPI says: {}.", text.data());
}

void mpi::check(int code) {
  if (code != MPI_SUCCESS) throw MachineError(describe_error(code));
}

std::unique_ptr<Cluster> join_mpi(double timeout_seconds) {
  return std::make_unique<Cluster>(connect(timeout_seconds), timeout_seconds);
}

}  // namespace cplab
