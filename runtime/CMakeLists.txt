cplab_library(runtime TORCH
  SOURCES
    call_log.cpp
    group.cpp
    launch.cpp
    machine.cpp
    memory.cpp
    message.cpp
    microbatches.cpp
    threads/collectives.cpp
    threads/hub.cpp
    topology.cpp
  USES cplab_support)

# Only this file needs OpenMP, whose flag would stop the others from sharing the precompiled header.
find_package(OpenMP REQUIRED COMPONENTS CXX)
cplab_library(parallel SOURCES parallel.cpp)
target_link_libraries(cplab_parallel PRIVATE LibTorch::cpu OpenMP::OpenMP_CXX)
target_link_libraries(cplab_runtime PUBLIC cplab_parallel)
