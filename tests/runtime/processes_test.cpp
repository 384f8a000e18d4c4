#include "runtime/nccl/backstop.hpp"
#include "runtime/placement.hpp"
#include "runtime/processes/hosts.hpp"
#include "runtime/processes/launcher.hpp"
#include "runtime/processes/roll_call.hpp"
#include "tests/helpers.hpp"

namespace cplab::processes {
namespace {

using Settings = std::map<std::string, std::string>;

Variables with(Settings some, const Settings& more = {}) {
  some.insert(more.begin(), more.end());
  return [some](const std::string& name) {
    return some.contains(name) ? std::optional(some.at(name)) : std::nullopt;
  };
}

const Settings kSlurm{{"SLURM_PROCID", "9"},  {"SLURM_STEP_NUM_TASKS", "16"},
                      {"SLURM_LOCALID", "1"}, {"SLURM_JOB_ID", "77"},
                      {"SLURM_STEP_ID", "0"}, {"SLURM_STEP_NODELIST", "gpu[03-04]"}};
const Settings kOpenMpi{
    {"OMPI_COMM_WORLD_RANK", "5"}, {"OMPI_COMM_WORLD_SIZE", "8"}, {"OMPI_COMM_WORLD_LOCAL_RANK", "2"}};
const Settings kTorchrun{{"RANK", "3"},
                         {"WORLD_SIZE", "4"},
                         {"LOCAL_RANK", "3"},
                         {"MASTER_ADDR", "node1"},
                         {"MASTER_PORT", "29400"},
                         {"TORCHELASTIC_USE_AGENT_STORE", "True"}};

auto numbers(const Variables& variables) {
  const Launcher launcher = find_launcher(variables).value();
  return std::tuple(launcher.name, launcher.rank, launcher.size, launcher.local_rank);
}

StoreAddress store(const Variables& variables) {
  return find_store(find_launcher(variables).value(), variables);
}

TEST(Launcher, TheInnermostOneGivesTheRank) {
  EXPECT_THAT(numbers(with(kSlurm)), testing::FieldsAre("srun", 9, 16, 1));
  EXPECT_THAT(numbers(with(kOpenMpi, kSlurm)), testing::FieldsAre("mpirun", 5, 8, 2));
  EXPECT_THAT(numbers(with(kTorchrun, kSlurm)), testing::FieldsAre("torchrun", 3, 4, 3));
  EXPECT_FALSE(find_launcher(with({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "8"}})))
      << "a batch script is no rank";
}

TEST(Launcher, ANonsensicalVariableIsNamed) {
  EXPECT_THAT(refusal([] { find_launcher(with({{"RANK", "4"}}, kTorchrun)); }), HasSubstr("RANK"));
  EXPECT_THAT(refusal([] { find_launcher(with({{"WORLD_SIZE", "many"}}, kTorchrun)); }),
              HasSubstr("WORLD_SIZE"));
  EXPECT_THAT(refusal([] { store(with({{"MASTER_PORT", "70000"}}, kTorchrun)); }), HasSubstr("MASTER_PORT"));
  EXPECT_THAT(refusal([] { store(with(kOpenMpi)); }), HasSubstr("-x MASTER_ADDR"));
}

TEST(Launcher, OnlyAnAgentThatSaysSoHostsTheStore) {
  EXPECT_THAT(store(with(kTorchrun)), testing::FieldsAre("node1", 29400, true, "0"));
  EXPECT_FALSE(store(with({{"TORCHELASTIC_USE_AGENT_STORE", "False"}}, kTorchrun)).is_hosted);
  EXPECT_THAT(store(with({{"OMPI_COMM_WORLD_LOCAL_SIZE", "8"}}, kOpenMpi)),
              testing::FieldsAre("127.0.0.1", 29500, false, "0"));
}

TEST(Launcher, UnderSlurmTheStoreIsOnTheFirstNodeAndEachStepHasItsPort) {
  for (const auto& [list, first] : Settings{{"gpu[03-04]", "gpu03"},
                                            {"a,b[1-2]", "a"},
                                            {"r[1,4]n[07-09]-ib,x", "r1n07-ib"},
                                            {"dgx-1", "dgx-1"},
                                            {"cut[5", "cut5"}})
    EXPECT_EQ(store(with({{"SLURM_STEP_NODELIST", list}}, kSlurm)).host, first);
  Settings nested = kOpenMpi;
  nested["MASTER_ADDR"] = "gpu03";
  EXPECT_EQ(store(with(nested, kSlurm)).port, store(with(nested)).port);
  EXPECT_NE(store(with(kSlurm)).port, store(with({{"SLURM_STEP_ID", "1"}}, kSlurm)).port);
  EXPECT_NE(store(with(kSlurm)).port, store(with({{"SLURM_JOB_ID", "78"}}, kSlurm)).port);
}

TEST(Backstop, PyTorchsLimitsComeAfterTheTimeoutUnlessTheUserHasSetThem) {
  constexpr const char* kName = "TORCH_NCCL_HEARTBEAT_TIMEOUT_SEC";
  const auto heartbeat_for = [&](double timeout) {
    nccl::set_backstop_variables(timeout);
    const std::string value = environment_variable(kName).value();
    unsetenv(kName);
    return std::stoi(value);
  };
  setenv(kName, "7", /*overwrite=*/1);
  EXPECT_EQ(heartbeat_for(600), 7);
  EXPECT_EQ(heartbeat_for(600), 605);
  EXPECT_EQ(heartbeat_for(3), 480);
  EXPECT_EQ(heartbeat_for(30 * 24 * 3600), 2'147'483) << "the most whose milliseconds fit in an int";
  EXPECT_EQ(nccl::backstop_seconds(3), 65) << "connecting may take a minute under any timeout";
}

Process on_gpu(const std::string& host, const std::string& uuid, int visible = 8,
               const std::vector<int>& cores = {0, 1, 2, 3, 4, 5}) {
  return {host, "id of " + host, cores, static_cast<int>(cores.size()), Gpu{uuid, visible}};
}

TEST(Hosts, RanksOnOneGpuAreRefused) {
  EXPECT_THAT(
      [] { require_separate_gpus({on_gpu("a", "x"), on_gpu("b", "y"), on_gpu("a", "z"), on_gpu("b", "y")}); },
      testing::ThrowsMessage<MachineError>(HasSubstr("ranks 1, 3 have the same GPU, y on b")));
  Process other_container = on_gpu("a", "x");
  other_container.host = "pod-2";
  EXPECT_THROW(require_separate_gpus({on_gpu("a", "x"), other_container}), MachineError);
  EXPECT_NO_THROW(require_separate_gpus({on_gpu("a", "x", 1), on_gpu("a", "y", 1), on_gpu("b", "x")}));
  EXPECT_NO_THROW(require_separate_gpus({Process{}, Process{}}));
}

TEST(Hosts, RanksThatCannotSeeTheirNeighboursGpusGetAHint) {
  EXPECT_THAT(gpu_warnings({on_gpu("a", "x", 1), on_gpu("b", "y", 1), on_gpu("b", "z", 1)}),
              ElementsAre(AllOf(HasSubstr("ranks 1, 2 can see only one GPU"),
                                HasSubstr("--tres-bind=gres/gpu:none"))));
  EXPECT_THAT(gpu_warnings({on_gpu("a", "x"), on_gpu("a", "y")}), ElementsAre());
}

TEST(Hosts, AGpuRankNeedsTwoCpus) {
  std::vector processes{on_gpu("a", "x", 8, {0, 1}), on_gpu("a", "y", 8, {2, 3}),
                        on_gpu("b", "z", 8, {0, 1})};
  EXPECT_FALSE(gpu_ranks_lack_cores(processes));
  processes.push_back(on_gpu("a", "v", 8, {2, 3}));
  processes.push_back(on_gpu("b", "w", 8, {2}));
  EXPECT_TRUE(gpu_ranks_lack_cores(processes));
  EXPECT_THAT(gpu_warnings(processes),
              ElementsAre(AllOf(HasSubstr("fewer for ranks 1, 3, 4."), HasSubstr("--cpus-per-task"))));

  for (Process& process : processes) process.gpu.reset();
  EXPECT_FALSE(gpu_ranks_lack_cores(processes));
  EXPECT_TRUE(have_cores_for(processes, 1));
  EXPECT_FALSE(have_cores_for(processes, 2));
}

TEST(Placement, CpPeersSitWhereMegatronPutsThem) {
  EXPECT_THAT(place_ranks({0, 1}, 8, 2), ElementsAre(0, 2, 1, 3, 4, 6, 5, 7));
  EXPECT_THAT(place_ranks({0, 1}, 4, 1), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(place_ranks({3, 11}, 16, std::nullopt), ElementsAre(3, 11));
  EXPECT_THAT(place_ranks({3, 11}, 4, std::nullopt), ElementsAre(0, 1));
  EXPECT_THROW(place_ranks({0, 1, 2}, 4, 1), MachineError);
}

TEST(RollCall, ALostRankComesFirstAndThenWhatTheOthersWaitedIn) {
  const ExitNotice waiting{Alarm::signal, "got SIGTERM.", "waiting in barrier on cp"};
  EXPECT_EQ(explain({waiting, waiting, waiting, std::nullopt, waiting, ExitNotice{.activity = "computing"}}),
            "no answer from rank 3: killed, stopped, or cut off by the network.\n"
            "rank 5 was computing.\n"
            "ranks 0-2, 4 were waiting in barrier on cp.");
}

TEST(RollCall, ALostRankComesBeforeTheErrorsThatItCaused) {
  const ExitNotice failed{Alarm::failure, "MPI says: MPI_ERR_PROC_FAILED.", "waiting in barrier on cp"};
  EXPECT_EQ(explain({failed, failed, std::nullopt, failed}),
            "no answer from rank 2: killed, stopped, or cut off by the network.\n"
            "ranks 0, 1, 3 failed: MPI says: MPI_ERR_PROC_FAILED.\n"
            "ranks 0, 1, 3 were waiting in barrier on cp.");
}

TEST(RollCall, AnErrorIsToldOnceWithItsRanks) {
  const ExitNotice failed{Alarm::failure, "out of memory.", "computing"};
  EXPECT_EQ(explain({failed, failed}), "out of memory.");
  EXPECT_EQ(explain({ExitNotice{Alarm::timeout, "waited.", "waiting in barrier on cp"}, failed}),
            "rank 1 failed: out of memory.\nrank 0 was waiting in barrier on cp.");
}

}  // namespace
}  // namespace cplab::processes
