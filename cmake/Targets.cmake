# How every cplab target is compiled.

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without this sloppiness ccache declines files that use a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CMAKE_COMMAND}" -E env CCACHE_DEPEND=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime "${CCACHE}")
endif()

# The hot loops are in LibTorch and kernels/simd; elsewhere -O3 buys nothing but build time.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

add_library(cplab_warnings INTERFACE)
target_compile_options(cplab_warnings INTERFACE -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)

add_library(cplab_options INTERFACE)
target_compile_features(cplab_options INTERFACE cxx_std_20)
target_include_directories(cplab_options INTERFACE "${PROJECT_SOURCE_DIR}")
target_link_libraries(cplab_options INTERFACE cplab_warnings Threads::Threads nlohmann_json::nlohmann_json)

# PyTorch's wheel carries its own fmt headers, which hide the system's but come without a library.
if(EXISTS "${LibTorch_INCLUDE_DIR}/fmt" AND EXISTS "${LibTorch_INCLUDE_DIR}/../__init__.py")
  target_link_libraries(cplab_options INTERFACE fmt::fmt-header-only)
else()
  target_link_libraries(cplab_options INTERFACE fmt::fmt)
endif()

file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/pch.cpp" CONTENT "")
add_library(cplab_pch OBJECT "${PROJECT_BINARY_DIR}/pch.cpp")
target_link_libraries(cplab_pch PRIVATE cplab_options LibTorch::cpu)
target_precompile_headers(cplab_pch PRIVATE "${PROJECT_SOURCE_DIR}/cmake/pch.hpp")

# cplab_library(NAME [TORCH] SOURCES ... [USES ...]) defines cplab_NAME. TORCH links LibTorch and
# shares the precompiled header.
function(cplab_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg TORCH "" "SOURCES;USES")
  add_library(cplab_${name} STATIC ${arg_SOURCES})
  target_link_libraries(cplab_${name} PUBLIC cplab_options ${arg_USES})
  if(arg_TORCH)
    target_link_libraries(cplab_${name} PUBLIC LibTorch::cpu)
    target_precompile_headers(cplab_${name} REUSE_FROM cplab_pch)
  endif()
endfunction()
