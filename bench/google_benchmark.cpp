#include "bench/google_benchmark.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <regex>

#include "reports/output_file.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace cplab::bench {
namespace {

using Run = benchmark::BenchmarkReporter::Run;

constexpr const char* kDefaultMinTime = "--benchmark_min_time=0.02s";  // Of a sample.

/// Version 1.8 complains at every turn of a time without its unit, and 1.7 refuses one with it.
std::string as_this_version_wants(std::string flag) {
  if (!flag.starts_with("--benchmark_min_time=") || flag.ends_with('x')) return flag;
  if (flag.ends_with('s')) flag.pop_back();
  return flag + (CPLAB_BENCHMARK_HAS_TIME_UNITS ? "s" : "");
}

class Listener final : public benchmark::BenchmarkReporter {
 public:
  Listener(bool prints, std::function<void(const Run&)> listener)
      : display_(prints ? benchmark::CreateDefaultDisplayReporter() : nullptr),
        listener_(std::move(listener)) {}

  bool ReportContext(const Context& context) override {
    return display_ == nullptr || display_->ReportContext(context);
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type == Run::RT_Iteration) listener_(run);
    }
    if (display_ != nullptr) display_->ReportRuns(runs);
  }

  void Finalize() override {
    if (display_ != nullptr) display_->Finalize();
  }

 private:
  benchmark::BenchmarkReporter* display_;  // Google Benchmark owns it.
  std::function<void(const Run&)> listener_;
};

/// Google Benchmark would end the process, or carry on wrongly, over these.
void check_flag(const std::string& flag) {
  if (flag.starts_with("--benchmark_out=")) require_writable(flag.substr(flag.find('=') + 1));
  if (flag.starts_with("--benchmark_repetitions=")) {
    check_range("--benchmark_repetitions",
                parse_size("--benchmark_repetitions", flag.substr(flag.find('=') + 1)), 1, 10'000);
  }
  if (flag.starts_with("--benchmark_min_time=") &&
      !std::regex_match(flag, std::regex(R"(.*=((\d{1,4}(\.\d*)?|\.\d+)(e-\d{1,2})?s?|[1-9]\d{0,8}x))"))) {
    throw InputError(fmt::format("{} is neither a time nor a count that can be used.", quote(flag)),
                     "Write it like --benchmark_min_time=0.1s.");
  }
  for (const char* name :
       {"enable_random_interleaving", "report_aggregates_only", "display_aggregates_only"}) {
    if (!has_benchmark_flag({flag}, name)) continue;
    throw InputError(
        fmt::format("--benchmark_{} cannot be used.", name),
        "cplab alternates between rows itself, and its report needs every sample. Leave the flag out.");
  }
}

}  // namespace

bool has_benchmark_flag(const std::vector<std::string>& flags, std::string_view name) {
  const std::string bare = fmt::format("--benchmark_{}", name);
  return std::ranges::any_of(flags, [&](const std::string& flag) {
    return flag == bare ||
           (flag.starts_with(bare + "=") &&
            !std::regex_match(flag, std::regex(".*=(0|f|n|false|no|off)", std::regex::icase)));
  });
}

std::function<bool(const std::string&)> benchmark_filter(const std::vector<std::string>& flags) {
  constexpr std::string_view kFlag = "--benchmark_filter=";
  std::string pattern;
  for (const std::string& flag : flags) {
    if (flag.starts_with(kFlag)) pattern = flag.substr(kFlag.size());
  }
  if (pattern.empty() || pattern == "all") pattern = ".";
  const bool excludes = pattern.starts_with('-');
  try {
    return
        [excludes, regex = std::regex(pattern.substr(excludes ? 1 : 0), std::regex::extended)](
            const std::string& name) { return std::regex_search(name + "/manual_time", regex) != excludes; };
  } catch (const std::regex_error&) {
    throw InputError(fmt::format("--benchmark_filter cannot be {}.", quote(pattern)),
                     "Give a POSIX extended regular expression, such as ring|halo.");
  }
}

void initialise_google_benchmark(const std::vector<std::string>& flags) {
  static std::vector<std::string> words;  // It keeps a pointer to the first.
  words = {"cplab", as_this_version_wants(kDefaultMinTime)};
  for (const std::string& flag : flags) {
    check_flag(flag);
    words.push_back(as_this_version_wants(flag));
  }
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  auto argc = static_cast<int>(argv.size());
  argv.push_back(nullptr);

  constexpr const char* kRemedy =
      "Google Benchmark's flags take their value after =, as in --benchmark_filter=ring.";
  benchmark::ClearRegisteredBenchmarks();
  benchmark::Initialize(&argc, argv.data(), [] {
    throw InputError(fmt::format("Google Benchmark refuses a value in: {}.",
                                 fmt::join(words.begin() + 2, words.end(), " ")),
                     kRemedy);
  });
  if (argc > 1) throw InputError(fmt::format("Google Benchmark does not know {}.", quote(argv[1])), kRemedy);
}

// NOLINTBEGIN(readability-redundant-string-cstr): version 1.7 takes no std::string.
void register_benchmark(const std::string& name, const std::function<void(benchmark::State&)>& body) {
  benchmark::RegisterBenchmark(name.c_str(), body)->UseManualTime()->Unit(benchmark::kMicrosecond);
}

void skip_benchmark(benchmark::State& state, const std::string& reason) {
  state.SkipWithError(reason.c_str());
}
// NOLINTEND(readability-redundant-string-cstr)

void run_google_benchmark(bool prints, const std::function<void(const Run&)>& listener) {
  Listener reporter(prints, listener);
  benchmark::RunSpecifiedBenchmarks(&reporter);
  benchmark::ClearRegisteredBenchmarks();
}

}  // namespace cplab::bench
