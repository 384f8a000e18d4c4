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

  MPI_Request* add() { return &requests.emplace_back(MPI_REQUEST_NULL); }

  bool is_done() override {
    int done = 0;
    check(MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE));
    return done != 0;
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

/// MPI has no 16-bit floats. Reducing them here, and not as float32, keeps the bytes sent equal to NCCL's.
template <class Half, bool kSums>
MPI_Op half_reduction() {
  static MPI_Op op = [] {
    MPI_Op made = MPI_OP_NULL;
    const auto reduce = [](void* given, void* kept, int* count, MPI_Datatype* /*type*/) {
      const auto* const terms = static_cast<const Half*>(given);
      auto* const results = static_cast<Half*>(kept);
      std::transform(terms, terms + *count, results, results,
                     [](float a, float b) { return Half(kSums ? a + b : std::max(a, b)); });
    };
    mpi::check(MPI_Op_create(reduce, /*commute=*/1, &made));
    return made;
  }();
  return op;
}

MPI_Op reduction_of(Operation operation, const at::Tensor& values) {
  const bool sums = operation != Operation::all_reduce_max;
  if (values.scalar_type() == at::kBFloat16)
    return sums ? half_reduction<c10::BFloat16, true>() : half_reduction<c10::BFloat16, false>();
  if (values.scalar_type() == at::kHalf)
    return sums ? half_reduction<c10::Half, true>() : half_reduction<c10::Half, false>();
  return sums ? MPI_SUM : MPI_MAX;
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
    void* from = transfer->tensors.front().data_ptr();
    void* to = transfer->tensors.back().data_ptr();
    MPI_Datatype type = datatype_of(transfer->tensors.front());
    const int count = count_of(std::min(input.numel(), output.numel()));
    if (operation == Operation::all_gather) {
      mpi::check(MPI_Iallgather(from, count, type, to, count, type, group, transfer->add()));
    } else if (operation == Operation::reduce_scatter) {
      mpi::check(MPI_Ireduce_scatter_block(from, to, count, type, reduction_of(operation, input), group,
                                           transfer->add()));
    } else {
      mpi::check(MPI_Iallreduce(MPI_IN_PLACE, to, count, type, reduction_of(operation, input), group,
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
