cmake_minimum_required(VERSION 3.25)
project(cplab VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Benchmark and reproduction harness for context-parallel failures")

option(CPLAB_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")

set(Python3_FIND_UNVERSIONED_NAMES FIRST)
find_package(Python3 COMPONENTS Interpreter)
find_package(LibTorch 2.10 REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(benchmark 1.7 REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(indicators QUIET)

include(Options)
include(Targets)

add_subdirectory(support)
add_subdirectory(runtime)
add_subdirectory(kernels)
add_subdirectory(step)
add_subdirectory(reports)
add_subdirectory(repro)
add_subdirectory(bench)
add_subdirectory(cli)

if(CPLAB_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
