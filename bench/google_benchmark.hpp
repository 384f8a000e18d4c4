#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <string>
#include <vector>

/// The glue to Google Benchmark's flags and reporters.
namespace cplab::bench {

/// Whether `flags` has --benchmark_NAME, and it is not turned off.
bool has_benchmark_flag(const std::vector<std::string>& flags, std::string_view name);

/// Whether any --benchmark_filter among `flags` takes a row's name, as Google Benchmark will find.
std::function<bool(const std::string&)> benchmark_filter(const std::vector<std::string>& flags);

/// Hands it the user's flags, and forgets earlier registrations. A flag that it refuses is an InputError.
void initialise_google_benchmark(const std::vector<std::string>& flags);

/// One that reports its own time.
void register_benchmark(const std::string& name, const std::function<void(benchmark::State&)>& body);

void skip_benchmark(benchmark::State& state, const std::string& reason);

/// Runs what is registered, and tells `listener` of each repetition that has finished. Google Benchmark's own
/// console output appears only if `prints`.
void run_google_benchmark(bool prints,
                          const std::function<void(const benchmark::BenchmarkReporter::Run&)>& listener);

}  // namespace cplab::bench
