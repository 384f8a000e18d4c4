# A project of its own, for clang: scripts/fuzz builds and runs it.
cmake_minimum_required(VERSION 3.25)
project(cplab_fuzz LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(root "${PROJECT_SOURCE_DIR}/../..")
list(PREPEND CMAKE_MODULE_PATH "${root}/cmake")
foreach(package fmt nlohmann_json RE2 yaml-cpp ZLIB)
  find_package(${package} REQUIRED)
endforeach()

include("${root}/repro/readers.cmake")
set(sources expression fasta input_file json_fields json_text jsonl length_list text yaml)
list(TRANSFORM sources REPLACE ".+" "${root}/support/\\0.cpp")
list(TRANSFORM reader_sources PREPEND "${root}/repro/")
set(scenario_sources
  kernels/attention/bundle kernels/attention/mask kernels/attention/plan kernels/attention/schedule kernels/layout/heads
  kernels/layout/layout kernels/layout/lengths kernels/layout/packing runtime/microbatches runtime/topology step/scenario
  step/scenario_json step/scenario_keys)
list(TRANSFORM scenario_sources REPLACE ".+" "${root}/\\0.cpp")

add_executable(cplab_fuzz targets.cpp ${sources} ${reader_sources} ${scenario_sources})
target_include_directories(cplab_fuzz PRIVATE "${root}")
target_compile_definitions(cplab_fuzz PRIVATE _GLIBCXX_ASSERTIONS CPLAB_SOURCE_DIR="${root}")
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(cplab_fuzz PRIVATE -O1 -gline-tables-only ${sanitizers})
target_link_options(cplab_fuzz PRIVATE ${sanitizers})
target_precompile_headers(cplab_fuzz PRIVATE <nlohmann/json.hpp> <fmt/format.h> <fmt/ranges.h> <filesystem>)
target_link_libraries(cplab_fuzz PRIVATE fmt::fmt nlohmann_json::nlohmann_json re2::re2 ZLIB::ZLIB
  $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
