cplab_library(bench TORCH
  SOURCES
    harness.cpp
    heat.cpp
    limits.cpp
    measurement.cpp
    model_workload.cpp
    operator_workload.cpp
    operators/attention.cpp
    operators/hyena.cpp
    operators/mamba.cpp
    operators/shard.cpp
    operators/stock_convolution.cpp
    operators/stock_hyena.cpp
    problem.cpp
    room.cpp
    row.cpp
    sweep.cpp
    timing.cpp
  USES cplab_step cplab_reports cplab_google_benchmark)

cplab_library(google_benchmark SOURCES google_benchmark.cpp USES benchmark::benchmark cplab_reports)
target_compile_definitions(cplab_google_benchmark PRIVATE
  CPLAB_BENCHMARK_HAS_TIME_UNITS=$<VERSION_GREATER_EQUAL:${benchmark_VERSION},1.8>)
