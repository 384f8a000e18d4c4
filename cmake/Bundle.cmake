# Runs at install time, and copies the shared libraries that `program` and its `engine` need into the folder `destination`.
# It leaves out the C library, the GPU's driver, and the libraries whose names match a pattern in `provided`.
if(POLICY CMP0207)
  cmake_policy(SET CMP0207 NEW)
endif()
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" MODULES ${engine}
  RESOLVED_DEPENDENCIES_VAR libraries UNRESOLVED_DEPENDENCIES_VAR absent CONFLICTING_DEPENDENCIES_PREFIX twice
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|mvec|dl|rt|pthread|util|resolv|cuda|nvidia-ml)\\.so" ${provided})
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
  if(without_links) # A wheel cannot hold links, so the file takes the name that the loader asks for.
    cmake_path(GET library FILENAME name)
    file(MAKE_DIRECTORY "${destination}")
    file(COPY_FILE "${library}" "${destination}/${name}")
  else()
    file(INSTALL "${library}" ${more} DESTINATION "${destination}" FOLLOW_SYMLINK_CHAIN)
  endif()
endforeach()
