#include "runtime/processes/wire.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <climits>
#include <map>

#include "runtime/memory.hpp"
#include "runtime/mpi/links.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace cplab::mpi {
namespace {

constexpr int64_t kBytesPerMessage = int64_t{1} << 30;  // MPI counts in an int.

struct Requests final : processes::Transfer {
  std::vector<MPI_Request> requests;
  std::vector<at::Tensor> tensors;
  at::Tensor narrow_output;  ///< If the last of `tensors` stands in for it.

  MPI_Request* add() { return &requests.emplace_back(MPI_REQUEST_NULL); }

  bool is_done() override {
    int done = 0;
    check(MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE));
    return done != 0;
  }

  void finish() override {
    if (narrow_output.defined()) narrow_output.copy_(tensors.back());
  }
};

int count_of(int64_t count) {
  if (count <= INT_MAX) return static_cast<int>(count);
  throw MachineError(fmt::format("a collective of {} values is past MPI's limit of {}.", with_commas(count),
                                 with_commas(INT_MAX)));
}

MPI_Datatype datatype_of(const at::Tensor& tensor) {
  if (tensor.scalar_type() == at::kFloat) return MPI_FLOAT;
  if (tensor.scalar_type() == at::kDouble) return MPI_DOUBLE;
  if (tensor.element_size() == 8) return MPI_INT64_T;
  if (tensor.element_size() == 4) return MPI_INT32_T;
  return tensor.element_size() == 2 ? MPI_INT16_T : MPI_UINT8_T;
}

class MpiWire final : public processes::Wire {
 public:
  explicit MpiWire(MPI_Comm world) : world_(world) {}

  /// MPI picks its path for each pair of processes, so the world's communicator serves every group.
  bool is_connected(const std::vector<int>& /*processes*/) const override { return true; }

  std::unique_ptr<processes::Transfer> exchange(const std::vector<int>& /*processes*/,
                                                const std::vector<Message>& sends,
                                                const std::vector<Message>& receives) override {
    auto transfer = std::make_unique<Requests>();
    const auto start_all = [&](const std::vector<Message>& messages, const auto& start) {
      for (const auto& [peer, data] : messages) {
        transfer->tensors.push_back(data);
        const auto bytes = static_cast<int64_t>(data.nbytes());
        for (int64_t first = 0; first < bytes; first += kBytesPerMessage) {
          mpi::check(start(static_cast<char*>(data.data_ptr()) + first,
                           count_of(std::min(kBytesPerMessage, bytes - first)), MPI_BYTE, peer, 0, world_,
                           transfer->add()));
        }
      }
    };
    start_all(receives, MPI_Irecv);
    start_all(sends, MPI_Issend);
    return transfer;
  }

  std::unique_ptr<processes::Transfer> collective(Operation operation, const std::vector<int>& processes,
                                                  const at::Tensor& output,
                                                  const at::Tensor& input) override {
    MPI_Comm group = group_of(processes);
    auto transfer = std::make_unique<Requests>();
    if (operation == Operation::barrier) {
      mpi::check(MPI_Ibarrier(group, transfer->add()));
      return transfer;
    }
    transfer->tensors = {input, output};
    if (operation != Operation::all_gather && at::isReducedFloatingType(input.scalar_type())) {
      const Unmetered unmetered;  // MPI cannot add 16-bit floats, so these are among its own buffers.
      transfer->tensors = {input.to(at::kFloat), output.to(at::kFloat)};
      transfer->narrow_output = output;
    }
    void* from = transfer->tensors.front().data_ptr();
    void* to = transfer->tensors.back().data_ptr();
    MPI_Datatype type = datatype_of(transfer->tensors.front());
    const int count = count_of(std::min(input.numel(), output.numel()));
    if (operation == Operation::all_gather) {
      mpi::check(MPI_Iallgather(from, count, type, to, count, type, group, transfer->add()));
    } else if (operation == Operation::reduce_scatter) {
      mpi::check(MPI_Ireduce_scatter_block(from, to, count, type, MPI_SUM, group, transfer->add()));
    } else {
      mpi::check(MPI_Iallreduce(MPI_IN_PLACE, to, count, type,
                                operation == Operation::all_reduce ? MPI_SUM : MPI_MAX, group,
                                transfer->add()));
    }
    return transfer;
  }

 private:
  MPI_Comm group_of(const std::vector<int>& processes) {
    const auto [entry, is_new] = groups_.try_emplace(processes, MPI_COMM_NULL);
    if (!is_new) return entry->second;
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group members = MPI_GROUP_NULL;
    mpi::check(MPI_Comm_group(world_, &all));
    mpi::check(MPI_Group_incl(all, static_cast<int>(processes.size()), processes.data(), &members));
    mpi::check(MPI_Comm_create_group(world_, members, /*tag=*/1, &entry->second));
    mpi::check(MPI_Comm_set_errhandler(entry->second, MPI_ERRORS_RETURN));
    mpi::check(MPI_Group_free(&members));
    mpi::check(MPI_Group_free(&all));
    return entry->second;
  }

  MPI_Comm world_;
  std::map<std::vector<int>, MPI_Comm> groups_;
};

}  // namespace

std::shared_ptr<processes::Wire> make_wire(MPI_Comm world) {
  return std::make_shared<MpiWire>(world);
}

}  // namespace cplab::mpi
