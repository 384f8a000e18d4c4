# `compare --paired` only talks to two other cplab programs, and so needs no LibTorch.
cplab_library(paired COLD SOURCES paired.cpp worker_process.cpp USES cplab_reports)
if(NOT CPLAB_WITH_ENGINE)
  return()
endif()

cplab_library(bench TORCH
  SOURCES
    balance.cpp
    documents.cpp
    estimate.cpp
    foreign_rows.cpp
    harness.cpp
    heat.cpp
    limits.cpp
    link.cpp
    measurement.cpp
    model_workload.cpp
    operator_workload.cpp
    operators/attention.cpp
    operators/hyena.cpp
    operators/mamba.cpp
    operators/operator.cpp
    operators/shard.cpp
    operators/stock_convolution.cpp
    operators/stock_hyena.cpp
    options.cpp
    plan.cpp
    presets.cpp
    problem.cpp
    processes.cpp
    resume.cpp
    room.cpp
    row.cpp
    seated_kernel.cpp
    settings.cpp
    solo_workload.cpp
    sweep.cpp
    sweep_file.cpp
    timeline.cpp
    timing.cpp
    worker.cpp
  USES cplab_step cplab_paired cplab_google_benchmark)

cplab_library(google_benchmark COLD SOURCES google_benchmark.cpp USES benchmark::benchmark cplab_reports)
target_compile_definitions(cplab_google_benchmark PRIVATE
  CPLAB_BENCHMARK_HAS_TIME_UNITS=$<VERSION_GREATER_EQUAL:${benchmark_VERSION},1.8>)
