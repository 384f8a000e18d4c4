// The engine's entry points, which `cplab` calls for the work that needs LibTorch.
#include <map>

#include "cli/engine/commands.hpp"
#include "cli/engine_api.hpp"
#include "cli/program.hpp"
#include "cli/verify.hpp"
#include "repro/scenario_run.hpp"
#include "runtime/memory.hpp"
#include "runtime/message.hpp"
#include "support/error.hpp"
#include "verify/subjects/trial.hpp"

namespace cplab::cli {
namespace {

Action verify_with_tensors(CLI::App& app, Common& common, Ranks& /*ranks*/) {
  return verify_command(app, common, [](const subjects::TrialCall& call) {
    return subjects::run_trial({call.subject, call.offer, call.spec, call.seed, call.timeout_seconds});
  });
}

const std::map<std::string_view, Action (*)(CLI::App&, Common&, Ranks&)> kEngineCommands{
    {"bench", bench_command}, {"diff", diff_command},   {"explore", explore_command},
    {"repro", repro_command}, {"suite", suite_command}, {"verify", verify_with_tensors}};

class EngineBackend final : public Backend {
 public:
  Action declare(std::string_view command, CLI::App& app, Common& common) override {
    install_allocator();
    return kEngineCommands.at(command)(app, common, ranks_);
  }

  bool join(Common& common, const FailureHandler& fail) override {
    ranks_.join(common.ranks);
    if (cluster() == nullptr) return false;
    if (!cluster()->leads()) common.output.silence();
    cluster()->on_failure(fail);
    return true;
  }

  void write_in_time(const std::function<void()>& write) override {
    std::optional<processes::Watchdog::Waiting> waiting;
    if (cluster() != nullptr)
      waiting.emplace(cluster()->watchdog(), "writing the report", cluster()->timeout_seconds());
    write();
  }

  void abandon(const std::exception& error) override {
    if (cluster() != nullptr) cluster()->abandon(error);
  }

  int close(int status) override { return cluster() != nullptr ? cluster()->close(status) : status; }
  std::string explain(const std::exception& error) const override { return message_of(error); }

 private:
  Cluster* cluster() const { return ranks_.spawn_options.cluster; }

  Ranks ranks_;
};

Json answer_scenario(const char* text) {
  try {
    install_allocator();
    const Json request = Json::parse(text);
    return nlohmann::json(run_scenario(request.at("keys"), request.at("faults")));
  } catch (const InputError& error) {
    return {{"problem", error.problem()}, {"remedy", error.remedy()}};
  } catch (const std::exception& error) {
    return {{"problem", message_of(error)}};
  }
}

}  // namespace
}  // namespace cplab::cli

int cplab_engine_command(int count, const char* const* arguments) {
  using namespace cplab::cli;
  const std::vector<std::string> words(arguments, arguments + count);
  EngineBackend backend;
  return run_command(*find_command(words), words, backend);
}

const char* cplab_engine_scenario(const char* request) {
  static std::string answer;
  answer = cplab::one_line(cplab::cli::answer_scenario(request));
  return answer.c_str();
}
