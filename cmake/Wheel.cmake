# What a wheel holds. pip puts the program in the environment's bin/, and the engine and the libraries that they need
# in its lib/cplab/. pyproject.toml adds the Python package.
set(private_dir "${SKBUILD_DATA_DIR}/${CPLAB_PRIVATE_DIR}")
install(TARGETS cplab DESTINATION "${SKBUILD_SCRIPTS_DIR}")
install(PROGRAMS scripts/nightly DESTINATION "${SKBUILD_SCRIPTS_DIR}" RENAME cplab-nightly)
install(FILES cli/cplab_find_torch.py DESTINATION .)
install(DIRECTORY docs examples DESTINATION "${SKBUILD_DATA_DIR}/share/doc/cplab")
install(DIRECTORY repro/cases DESTINATION "${SKBUILD_DATA_DIR}/share/cplab")
install(FILES reports/report.schema.json DESTINATION "${SKBUILD_DATA_DIR}/share/cplab")
if(CPLAB_WITH_ENGINE)
  set(engine $<TARGET_FILE:cplab_engine>)
  install(TARGETS cplab_engine DESTINATION "${private_dir}")
  install(FILES "${PROJECT_BINARY_DIR}/cplab-engine.json" DESTINATION "${private_dir}")
endif()

# PyTorch brings the first of these libraries, and every Linux has the C++ runtime. An MPI belongs to its cluster.
install(CODE "set(program \"$<TARGET_FILE:cplab>\")
              set(engine \"${engine}\")
              set(destination \"${private_dir}\")
              set(provided \"^lib(torch|c10|cudart|nccl|gomp)\" \"^lib(stdc..|gcc_s)[.]so\" ^libmpi)
              set(CMAKE_OBJDUMP \"${CMAKE_OBJDUMP}\")
              set(without_links ON)
              include(\"${PROJECT_SOURCE_DIR}/cmake/Bundle.cmake\")")
