# At install time: copies the shared libraries that `program` and its `engine` need into `folder`, so that it runs where there
# is no LibTorch. The C library and the GPU's driver must be the machine's own.
if(POLICY CMP0207)
  cmake_policy(SET CMP0207 NEW)
endif()
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" MODULES ${engine}
  RESOLVED_DEPENDENCIES_VAR libraries UNRESOLVED_DEPENDENCIES_VAR absent CONFLICTING_DEPENDENCIES_PREFIX twice
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|mvec|dl|rt|pthread|util|resolv|cuda|nvidia-ml)\\.so")
foreach(name IN LISTS twice_FILENAMES)
  list(GET twice_${name} 0 first)
  list(APPEND libraries "${first}")
endforeach()

# These open further libraries beside themselves as they run: MKL, one for each kind of processor.
foreach(library IN LISTS libraries)
  cmake_path(GET library PARENT_PATH beside)
  if(library MATCHES "/libmkl_core[^/]*$")
    file(GLOB more "${beside}/libmkl_def.so.*" "${beside}/libmkl_avx*.so.*" "${beside}/libmkl_mc*.so.*"
                   "${beside}/libmkl_vml_*.so.*" "${beside}/libmkl_*_thread.so.*")
  elseif(library MATCHES "/lib(cudnn|nvrtc)\\.so[^/]*$")
    file(GLOB more "${beside}/lib${CMAKE_MATCH_1}[_-]*.so.*")
  else()
    set(more)
  endif()
  file(INSTALL "${library}" ${more} DESTINATION "${CMAKE_INSTALL_PREFIX}/${folder}" FOLLOW_SYMLINK_CHAIN)
endforeach()
