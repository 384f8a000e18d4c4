#include "tests/runtime/store_group.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include "runtime/nccl/c10d_cluster.hpp"
#include "tests/runtime/broken_link.hpp"

namespace cplab {
namespace {

using Tensors = std::vector<at::Tensor>;
using WorkPointer = c10::intrusive_ptr<c10d::Work>;

/// Its receives land only when it is waited for, as late as a GPU's might.
class StoreWork final : public c10d::Work {
 public:
  StoreWork(nccl::StorePointer store, std::vector<std::string> keys,
            std::function<void(const Tensors&)> deliver)
      : store_(std::move(store)), keys_(std::move(keys)), deliver_(std::move(deliver)) {}

  bool isCompleted() override {
    TORCH_CHECK_WITH(DistBackendError, broken_link != BrokenLink::wire, "NCCL error: remote process exited");
    return keys_.empty() || store_->check(keys_);
  }

  bool wait(std::chrono::milliseconds /*timeout*/) override {
    Tensors arrived;
    for (const std::string& key : keys_) {
      store_->wait({key});
      arrived.push_back(at::tensor(store_->get(key + "/bytes"), at::kByte));
      for (const std::string& used : {key, key + "/bytes"}) store_->deleteKey(used);
    }
    deliver_(arrived);
    return true;
  }

 private:
  nccl::StorePointer store_;
  std::vector<std::string> keys_;
  std::function<void(const Tensors&)> deliver_;
};

class StoreGroup final : public c10d::Backend {
 public:
  StoreGroup(nccl::StorePointer store, int rank, const std::vector<int>& processes)
      : Backend(rank, static_cast<int>(processes.size())), store_(std::move(store)), processes_(processes) {
    group_use.made.insert(processes);
  }

  void startCoalescing() override {
    TORCH_CHECK(connected_, "grouped sends cannot set up a communicator that not every member calls on");
    grouping_ = true;
    group_use.exchanged_on.insert(processes_);
  }

  WorkPointer send(Tensors& tensors, int peer, int /*tag*/) override {
    TORCH_CHECK(grouping_ && peer != rank_, "a send must be grouped, and go to another rank");
    if (paths_.insert(peer).second) ++group_use.new_paths;
    put(peer, tensors.at(0));
    return nullptr;
  }

  WorkPointer recv(Tensors& tensors, int peer, int /*tag*/) override {
    TORCH_CHECK(grouping_ && peer != rank_, "a receive must be grouped, and come from another rank");
    keys_.push_back(next_key(peer, rank_, received_[peer]));
    targets_.push_back(tensors.at(0));
    return nullptr;
  }

  WorkPointer endCoalescing() override {
    grouping_ = false;
    return c10::make_intrusive<StoreWork>(store_, std::exchange(keys_, {}),
                                          [targets = std::exchange(targets_, {})](const Tensors& arrived) {
                                            for (size_t i = 0; i < targets.size(); ++i)
                                              targets[i].copy_(arrived[i].view(targets[i].scalar_type()));
                                          });
  }

  WorkPointer _allgather_base(at::Tensor& output, at::Tensor& input,
                              const c10d::AllgatherOptions& /*options*/) override {
    return with_all(input, [=](const at::Tensor& all) { output.copy_(all.flatten()); });
  }

  WorkPointer _reduce_scatter_base(at::Tensor& output, at::Tensor& input,
                                   const c10d::ReduceScatterOptions& /*options*/) override {
    return with_all(input,
                    [=, this](const at::Tensor& all) { output.copy_(all.sum(0).chunk(size_)[rank_]); });
  }

  WorkPointer allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) override {
    return with_all(tensors.at(0),
                    [values = tensors[0], sums = options.reduceOp == c10d::ReduceOp::SUM](
                        const at::Tensor& all) { values.copy_(sums ? all.sum(0) : all.amax(0)); });
  }

  c10d::ErrorType getError() override { return c10d::ErrorType::SUCCESS; }

 private:
  static std::string next_key(int from, int to, int64_t& count) {
    return fmt::format("{}>{}#{}", from, to, count++);
  }

  void put(int peer, const at::Tensor& tensor) {
    const auto* bytes = static_cast<const uint8_t*>(tensor.data_ptr());
    const std::string key = next_key(rank_, peer, sent_[peer]);
    store_->append(key + "/bytes", std::vector(bytes, bytes + tensor.nbytes()));
    store_->set(key, std::vector<uint8_t>{});
  }

  /// Calls `use` with every member's input, stacked.
  WorkPointer with_all(const at::Tensor& input, const std::function<void(const at::Tensor&)>& use) {
    connected_ = true;
    std::vector<std::string> keys;
    for (int peer = 0; peer < size_; ++peer) {
      put(peer, input);
      keys.push_back(next_key(peer, rank_, received_[peer]));
    }
    return c10::make_intrusive<StoreWork>(
        store_, keys,
        [use, dtype = input.scalar_type()](const Tensors& arrived) { use(at::stack(arrived).view(dtype)); });
  }

  nccl::StorePointer store_;
  std::vector<int> processes_;
  std::set<int> paths_;
  std::map<int, int64_t> sent_;
  std::map<int, int64_t> received_;
  std::vector<std::string> keys_;
  Tensors targets_;
  bool connected_ = false;
  bool grouping_ = false;
};

}  // namespace

std::unique_ptr<Cluster> join_with_store_groups(double timeout_seconds) {
  const auto make = [](const nccl::StorePointer& store, int rank, const std::vector<int>& processes) {
    return c10::make_intrusive<StoreGroup>(store, rank, processes);
  };
  std::optional<processes::Gpu> gpu;
  if (const auto uuid = processes::environment_variable("CPLAB_FAKE_GPU")) gpu = {*uuid, 1};
  return nccl::join_through_store(processes::find_launcher().value(), {at::kCPU, make, Json::object(), gpu},
                                  timeout_seconds);
}

}  // namespace cplab
