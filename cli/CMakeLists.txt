add_executable(cplab bench.cpp check.cpp compare.cpp diff.cpp environment.cpp explore.cpp flags.cpp interruption.cpp
  launch_flags.cpp layout.cpp main.cpp output.cpp ranks.cpp report.cpp repro.cpp subject_flags.cpp subject_kernels.cpp
  suite.cpp triage.cpp verify.cpp)
target_link_libraries(cplab PRIVATE cplab_repro cplab_bench CLI11::CLI11)
target_precompile_headers(cplab PRIVATE <CLI/CLI.hpp> <nlohmann/json.hpp> <fmt/format.h> <fmt/ranges.h>)
target_compile_definitions(cplab PRIVATE
  CPLAB_VERSION="${PROJECT_VERSION}"
  CPLAB_LIBTORCH_VERSION="${LibTorch_VERSION}"
  CPLAB_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
# Nothing here is hot, and CLI11 is slow to optimise.
target_compile_options(cplab PRIVATE -O0)
set_target_properties(cplab PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
