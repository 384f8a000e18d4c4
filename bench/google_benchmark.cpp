#include "bench/google_benchmark.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <memory>
#include <regex>
#include <sstream>

#include "support/error.hpp"
#include "support/text.hpp"

namespace cplab::bench {
namespace {

using Run = benchmark::BenchmarkReporter::Run;

constexpr const char* kDefaultMinTime = "--benchmark_min_time=0.02s";  // The length of one sample.

/// Google Benchmark 1.8 warns about a time without a unit at every sample, and 1.7 refuses a time with one.
std::string as_this_version_wants(std::string flag) {
  if (!flag.starts_with("--benchmark_min_time=") || flag.ends_with('x')) return flag;
  if (flag.ends_with('s')) flag.pop_back();
  return flag + (CPLAB_BENCHMARK_HAS_TIME_UNITS ? "s" : "");
}

/// Returns the value of --benchmark_NAME as Google Benchmark finds it: the last such flag, or else the
/// environment variable BENCHMARK_NAME.
std::string flag_value(const std::vector<std::string>& flags, const std::string& name) {
  std::string variable = "BENCHMARK_" + name;
  std::ranges::transform(variable, variable.begin(), [](unsigned char c) { return std::toupper(c); });
  const char* preset = std::getenv(variable.c_str());
  std::string value = preset == nullptr ? "" : preset;
  const std::string prefix = "--benchmark_" + name + "=";
  for (const std::string& flag : flags) {
    if (flag.starts_with(prefix)) value = flag.substr(prefix.size());
  }
  return value;
}

/// Collects in memory what Google Benchmark would write to --benchmark_out. Left to itself, it empties the
/// file before the run and never checks that its writes succeed.
struct OutFile {
  std::unique_ptr<benchmark::BenchmarkReporter> reporter;
  std::ostringstream text;
};

OutFile& out_file() {
  static OutFile file;  // Like Google Benchmark's flags and registry, there is one for the process.
  return file;
}

std::unique_ptr<benchmark::BenchmarkReporter> make_file_reporter(const std::vector<std::string>& flags) {
  const std::string format = flag_value(flags, "out_format");
  if (format == "console") {
    using Console = benchmark::ConsoleReporter;
    return std::make_unique<Console>(has_benchmark_flag(flags, "counters_tabular") ? Console::OO_Tabular
                                                                                   : Console::OO_None);
  }
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // Its flag still offers CSV.
  // NOLINTNEXTLINE(modernize-make-unique): that would name the class outside these pragmas.
  if (format == "csv") return std::unique_ptr<benchmark::BenchmarkReporter>(new benchmark::CSVReporter());
#pragma GCC diagnostic pop
  return std::make_unique<benchmark::JSONReporter>();
}

/// Passes each finished sample to cplab, and everything to Google Benchmark's own reporters.
class Listener final : public benchmark::BenchmarkReporter {
 public:
  Listener(bool prints, std::function<void(const Run&)> listener) : listener_(std::move(listener)) {
    if (prints) reporters_.push_back(benchmark::CreateDefaultDisplayReporter());
    if (out_file().reporter) reporters_.push_back(out_file().reporter.get());
  }

  bool ReportContext(const Context& context) override {
    return std::ranges::all_of(reporters_, [&](auto* reporter) { return reporter->ReportContext(context); });
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type == Run::RT_Iteration) listener_(run);
    }
    for (BenchmarkReporter* reporter : reporters_) reporter->ReportRuns(runs);
  }

  void Finalize() override {
    for (BenchmarkReporter* reporter : reporters_) reporter->Finalize();
  }

 private:
  std::vector<BenchmarkReporter*> reporters_;  // They are owned elsewhere.
  std::function<void(const Run&)> listener_;
};

/// Refuses the values on which Google Benchmark would end the process or give wrong results.
void check_flag(const std::string& flag) {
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
  static std::vector<std::string> words;  // Google Benchmark keeps a pointer to the first word.
  words = {"cplab", as_this_version_wants(kDefaultMinTime)};
  for (const std::string& flag : flags) {
    check_flag(flag);
    words.push_back(as_this_version_wants(flag));
  }
  std::string no_file = "--benchmark_out=";  // It comes last, so Google Benchmark opens no file itself.
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(no_file.data());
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

  OutFile& file = out_file() = {};
  if (benchmark_out_path(flags).empty()) return;
  file.reporter = make_file_reporter(flags);
  file.reporter->SetOutputStream(&file.text);
  file.reporter->SetErrorStream(&file.text);
}

std::string benchmark_out_path(const std::vector<std::string>& flags) {
  return flag_value(flags, "out");
}

std::string benchmark_out_text() {
  return out_file().text.str();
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
