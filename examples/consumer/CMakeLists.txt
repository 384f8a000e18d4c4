# A project that links cplab: an installed one, or with -DCPLAB_GIT_URL=URL one that it fetches and builds.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(CPLAB_GIT_URL)
  include(FetchContent)
  set(CPLAB_GIT_TAG main CACHE STRING "The commit, tag or branch to fetch")
  FetchContent_Declare(cplab GIT_REPOSITORY "${CPLAB_GIT_URL}" GIT_TAG "${CPLAB_GIT_TAG}")
  FetchContent_MakeAvailable(cplab)
else()
  find_package(cplab 0.1 REQUIRED COMPONENTS layout kernels)
endif()

add_executable(positions positions.cpp)
target_link_libraries(positions PRIVATE cplab::layout)

add_executable(ring ring.cpp)
target_link_libraries(ring PRIVATE cplab::kernels)
