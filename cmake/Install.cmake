# The libraries that other projects link, and what `cmake --install` and CPack deliver.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# All the rest is hidden in one shared library, so that its users need LibTorch and nothing else.
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/shared.cpp" CONTENT "")
add_library(cplab_shared SHARED "${PROJECT_BINARY_DIR}/shared.cpp")
target_link_libraries(cplab_shared PUBLIC cplab_layout LibTorch::cpu PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,cplab_kernels>)
set_target_properties(cplab_shared PROPERTIES EXPORT_NAME kernels OUTPUT_NAME cplab SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(cplab_layout PROPERTIES EXPORT_NAME layout)
target_compile_features(cplab_layout PUBLIC cxx_std_20)
target_include_directories(cplab_layout INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
add_library(cplab::kernels ALIAS cplab_shared)
add_library(cplab::layout ALIAS cplab_layout)

if(NOT CPLAB_INSTALL)
  return()
endif()

# LibTorch is looked for in lib/cplab, where an archive has it, and where it was at the build.
set(bundle_dir "${CMAKE_INSTALL_LIBDIR}/cplab")
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/cplab")
set_target_properties(cplab_shared PROPERTIES INSTALL_RPATH "$ORIGIN/cplab" INSTALL_RPATH_USE_LINK_PATH ON)
cmake_path(GET LibTorch_CPU_LIBRARY PARENT_PATH torch_library_dir)
cmake_path(GET torch_library_dir PARENT_PATH torch_dir)
set_property(TARGET cplab_shared APPEND PROPERTY INSTALL_RPATH "${torch_library_dir}")

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME cplab)
install(TARGETS cplab_layout cplab_shared EXPORT cplab)
install(DIRECTORY include/cplab TYPE INCLUDE)
install(EXPORT cplab NAMESPACE cplab:: FILE cplabTargets.cmake DESTINATION "${package_dir}")
configure_package_config_file(cmake/cplabConfig.cmake.in cplabConfig.cmake INSTALL_DESTINATION "${package_dir}")
write_basic_package_version_file(cplabConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/cplabConfig.cmake" "${PROJECT_BINARY_DIR}/cplabConfigVersion.cmake"
              cmake/FindLibTorch.cmake DESTINATION "${package_dir}")
install(FILES LICENSE README.md TYPE DOC)

if(CPLAB_TOOL)
  file(RELATIVE_PATH from_bin "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
  set_target_properties(cplab PROPERTIES
    INSTALL_RPATH "$ORIGIN/${from_bin}/cplab;${torch_library_dir}" INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS cplab)
  install(PROGRAMS scripts/nightly TYPE BIN RENAME cplab-nightly)
  install(DIRECTORY docs examples TYPE DOC)
  # The binary has the cases and the Python package compiled in. These are to copy from.
  install(DIRECTORY repro/cases DESTINATION "${CMAKE_INSTALL_DATADIR}/cplab")
  install(DIRECTORY scripts/python DESTINATION "${CMAKE_INSTALL_DATADIR}/cplab" PATTERN __pycache__ EXCLUDE)
  install(FILES reports/report.schema.json DESTINATION "${CMAKE_INSTALL_DATADIR}/cplab")

  install(CODE "set(program \"$<TARGET_FILE:cplab>\")
                set(folder \"${bundle_dir}\")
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
