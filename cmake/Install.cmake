# The libraries that other projects link, and what `cmake --install` and CPack deliver.
include(CMakePackageConfigHelpers)

set_target_properties(cplab_layout PROPERTIES EXPORT_NAME layout)
target_compile_features(cplab_layout PUBLIC cxx_std_20)
target_include_directories(cplab_layout INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
add_library(cplab::layout ALIAS cplab_layout)
set(exported cplab_layout)

if(CPLAB_WITH_ENGINE)
  # All the rest is hidden in one shared library, so that its users need LibTorch and nothing else.
  add_library(cplab_shared SHARED "${PROJECT_BINARY_DIR}/empty.cpp")
  target_link_libraries(cplab_shared PUBLIC cplab_layout LibTorch::cpu PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,cplab_kernels>)
  # LibTorch is looked for in lib/cplab, where an archive has it, and then where it was at the build.
  cmake_path(GET LibTorch_CPU_LIBRARY PARENT_PATH torch_library_dir)
  cmake_path(GET torch_library_dir PARENT_PATH torch_dir)
  set_target_properties(cplab_shared PROPERTIES
    EXPORT_NAME kernels OUTPUT_NAME cplab SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH "$ORIGIN/cplab;${torch_library_dir}")
  add_library(cplab::kernels ALIAS cplab_shared)
  list(APPEND exported cplab_shared)
endif()

if(NOT CPLAB_INSTALL)
  return()
endif()

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/cplab")
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME cplab)
install(TARGETS ${exported} EXPORT cplab)
install(DIRECTORY include/cplab TYPE INCLUDE)
install(EXPORT cplab NAMESPACE cplab:: FILE cplabTargets.cmake DESTINATION "${package_dir}")
configure_package_config_file(cmake/cplabConfig.cmake.in cplabConfig.cmake INSTALL_DESTINATION "${package_dir}")
write_basic_package_version_file(cplabConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/cplabConfig.cmake" "${PROJECT_BINARY_DIR}/cplabConfigVersion.cmake"
              cmake/FindLibTorch.cmake DESTINATION "${package_dir}")
install(FILES LICENSE README.md TYPE DOC)

if(CPLAB_TOOL)
  install(TARGETS cplab)
  if(CPLAB_WITH_ENGINE)
    set(engine $<TARGET_FILE:cplab_engine>)
    install(TARGETS cplab_engine DESTINATION "${CPLAB_PRIVATE_DIR}")
    install(FILES "${PROJECT_BINARY_DIR}/cplab-engine.json" DESTINATION "${CPLAB_PRIVATE_DIR}")
  endif()
  install(PROGRAMS scripts/nightly TYPE BIN RENAME cplab-nightly)
  install(DIRECTORY docs examples TYPE DOC)
  # The binary has the cases and the Python package compiled in. These are to copy from.
  install(DIRECTORY repro/cases DESTINATION "${CMAKE_INSTALL_DATADIR}/cplab")
  install(DIRECTORY scripts/python DESTINATION "${CMAKE_INSTALL_DATADIR}/cplab" PATTERN __pycache__ EXCLUDE)
  install(FILES reports/report.schema.json DESTINATION "${CMAKE_INSTALL_DATADIR}/cplab")

  install(CODE "set(program \"$<TARGET_FILE:cplab>\")
                set(engine \"${engine}\")
                set(destination \"\${CMAKE_INSTALL_PREFIX}/${CPLAB_PRIVATE_DIR}\")
                set(CMAKE_OBJDUMP \"${CMAKE_OBJDUMP}\")
                include(\"${PROJECT_SOURCE_DIR}/cmake/Bundle.cmake\")"
          COMPONENT libraries EXCLUDE_FROM_ALL)
  set(CPACK_COMPONENTS_ALL cplab libraries)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_ARCHIVE_COMPONENT_INSTALL ON)
  set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
  set(CPACK_COMPONENT_INCLUDE_TOPLEVEL_DIRECTORY ON)
  set(CPACK_PACKAGE_FILE_NAME "cplab-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
  include(CPack)
endif()
