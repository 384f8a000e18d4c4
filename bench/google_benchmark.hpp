#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <string>
#include <vector>

/// The interface to Google Benchmark's flags and reporters.
namespace cplab::bench {

/// Returns true if `flags` has --benchmark_NAME, with no value or with one that does not turn it off.
bool has_benchmark_flag(const std::vector<std::string>& flags, std::string_view name);

/// Returns a function that tells whether --benchmark_filter selects a row's name, by Google Benchmark's
/// rules.
std::function<bool(const std::string&)> benchmark_filter(const std::vector<std::string>& flags);

/// Gives Google Benchmark the user's flags, and clears what was registered before. Throws an InputError for a
/// flag that it refuses.
void initialise_google_benchmark(const std::vector<std::string>& flags);

/// Returns the file that --benchmark_out or $BENCHMARK_OUT names, or "" if there is none.
std::string benchmark_out_path(const std::vector<std::string>& flags);

/// Returns what the latest run has for the --benchmark_out file, or "" if there is nothing. Google Benchmark
/// is kept from writing that file, so the caller must save this text.
std::string benchmark_out_text();

/// Registers a benchmark whose body reports its own time, with `State::SetIterationTime`.
void register_benchmark(const std::string& name, const std::function<void(benchmark::State&)>& body);

void skip_benchmark(benchmark::State& state, const std::string& reason);

/// Runs the registered benchmarks, and calls `listener` after each repetition. Google Benchmark's own console
/// output appears only if `prints` is true.
void run_google_benchmark(bool prints,
                          const std::function<void(const benchmark::BenchmarkReporter::Run&)>& listener);

}  // namespace cplab::bench
