# Defines LibTorch::cpu and LibTorch_VERSION from CPLAB_TORCH_ROOT, or else from the PyTorch that
# Python imports, or else from CMAKE_PREFIX_PATH. Finds its CUDA libraries too, if it has any.
#
# PyTorch's own TorchConfig.cmake is passed over: in a CUDA wheel it demands a CUDA toolkit, which
# the CPU libraries do not need.

set(CPLAB_TORCH_ROOT "" CACHE PATH "The folder that holds LibTorch's include/ and lib/")
set(torch_root "${CPLAB_TORCH_ROOT}")
if(NOT torch_root AND Python3_EXECUTABLE)
  execute_process(
    COMMAND "${Python3_EXECUTABLE}" -c
            "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
    OUTPUT_VARIABLE torch_root OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()

find_path(LibTorch_INCLUDE_DIR ATen/ATen.h HINTS "${torch_root}/include")
find_library(LibTorch_CPU_LIBRARY torch_cpu HINTS "${torch_root}/lib")
find_library(LibTorch_C10_LIBRARY c10 HINTS "${torch_root}/lib")

cmake_path(GET LibTorch_CPU_LIBRARY PARENT_PATH library_dir)
find_library(LibTorch_CUDA_LIBRARY torch_cuda HINTS "${library_dir}" NO_DEFAULT_PATH)
find_library(LibTorch_C10_CUDA_LIBRARY c10_cuda HINTS "${library_dir}" NO_DEFAULT_PATH)

set(api_dir "${LibTorch_INCLUDE_DIR}/torch/csrc/api/include")
foreach(header "${api_dir}/torch/version.h" "${LibTorch_INCLUDE_DIR}/torch/headeronly/version.h")
  if(EXISTS "${header}")
    file(READ "${header}" text)
    if(text MATCHES "define TORCH_VERSION[ \\\\\n]+\"([0-9.]+)")
      set(LibTorch_VERSION "${CMAKE_MATCH_1}")
    endif()
  endif()
endforeach()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LibTorch
  REQUIRED_VARS LibTorch_CPU_LIBRARY LibTorch_C10_LIBRARY LibTorch_INCLUDE_DIR LibTorch_VERSION
  VERSION_VAR LibTorch_VERSION
  REASON_FAILURE_MESSAGE "Install PyTorch, set CPLAB_TORCH_ROOT, or let scripts/run set everything up.")

if(LibTorch_FOUND AND NOT TARGET LibTorch::cpu)
  add_library(LibTorch::cpu INTERFACE IMPORTED GLOBAL)
  target_include_directories(LibTorch::cpu INTERFACE "${LibTorch_INCLUDE_DIR}" "${api_dir}")
  target_link_libraries(LibTorch::cpu INTERFACE "${LibTorch_CPU_LIBRARY}" "${LibTorch_C10_LIBRARY}")
endif()
