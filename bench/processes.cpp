#include "bench/processes.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <map>

#include "bench/worker_process.hpp"
#include "reports/pool.hpp"
#include "runtime/device.hpp"
#include "support/progress.hpp"

namespace cplab::bench {
namespace {

/// Returns the path of the running program. If a rebuild has replaced that file, /proc/self/exe still leads
/// to the build that is running.
std::string this_program() {
  constexpr const char* kLink = "/proc/self/exe";
  const std::filesystem::path file = std::filesystem::read_symlink(kLink);
  return std::filesystem::exists(file) ? file.string() : kLink;
}

}  // namespace

void add_processes(const std::vector<Row>& rows, const std::vector<std::string>& arguments,
                   const BenchOptions& options, Report& report) {
  const int64_t processes = options.processes;
  std::map<std::string, size_t> places;
  for (size_t i = 0; i < report.size(); ++i) places[report.result(i).at("name")] = i;
  options.spawn_options.device->release_memory();

  Progress progress(processes - 1, options.quiet);
  for (int64_t wanted = 2; wanted <= processes; ++wanted) {
    progress.next(fmt::format("the sweep again, in process {} of {}", wanted, processes));
    std::vector<std::string> names;
    for (const Row& row : rows) {
      const auto place = places.find(row.name());
      if (place == places.end()) continue;
      const Json result = report.result(place->second);
      if (result.at("status") == "ok" && processes_of(result) < wanted) names.push_back(place->first);
    }
    if (names.empty()) continue;

    WorkerProcess worker(this_program(), arguments, std::nullopt);
    worker.send({{"measure", names}});
    size_t done = 0;
    for (Json message = worker.receive(); message.contains("result"); message = worker.receive()) {
      const size_t place = places.at(message["result"].at("name"));
      const Json result = pooled(report.result(place), message["result"]);
      report.replace(place, result, options.is_finding(result));
      report.checkpoint();
      progress.stage(fmt::format("row {} of {}", ++done, names.size()));
    }
  }
}

}  // namespace cplab::bench
