# The cases are compiled in, so that the binary runs from anywhere.
file(GLOB case_files CONFIGURE_DEPENDS cases/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${case_files} triage/startup.json)
file(READ triage/startup.json startup_signatures)
foreach(path IN LISTS case_files)
  cmake_path(GET path FILENAME name)
  file(READ "${path}" text)
  string(APPEND case_entries "\n{\"${name}\", R\"cplab_case(${text})cplab_case\"},")
endforeach()
configure_file(embedded_cases.cpp.in embedded_cases.cpp @ONLY)

# So is the Python package for subjects, which then have nothing to install.
set(python_root "${PROJECT_SOURCE_DIR}/scripts/python")
file(GLOB_RECURSE python_files CONFIGURE_DEPENDS RELATIVE "${python_root}" "${python_root}/*.py")
foreach(name IN LISTS python_files)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${python_root}/${name}")
  file(READ "${python_root}/${name}" text)
  string(APPEND python_entries "\n{\"${name}\", R\"cplab_python(${text})cplab_python\"},")
endforeach()
configure_file(subjects/embedded_python.cpp.in embedded_python.cpp @ONLY)

include(readers.cmake)
cplab_library(readers SOURCES ${reader_sources} USES cplab_support re2::re2)
target_precompile_headers(cplab_readers PRIVATE <nlohmann/json.hpp> <fmt/format.h> <fmt/ranges.h>)
target_compile_options(cplab_readers PRIVATE -O1)

cplab_library(repro TORCH
  SOURCES
    "${CMAKE_CURRENT_BINARY_DIR}/embedded_cases.cpp"
    "${CMAKE_CURRENT_BINARY_DIR}/embedded_python.cpp"
    case.cpp
    case_file.cpp
    catalogue.cpp
    check.cpp
    diff/diff.cpp
    diff/dump_set.cpp
    diff/edges.cpp
    diff/explain.cpp
    diff/noise.cpp
    diff/order.cpp
    diff/pairing.cpp
    diff/rounding.cpp
    diff/values.cpp
    dumps/tensor_file.cpp
    explore/draw.cpp
    explore/explore.cpp
    explore/traits.cpp
    fasta.cpp
    faults/backward.cpp
    faults/collating.cpp
    faults/configuration.cpp
    faults/convolutions.cpp
    faults/faults.cpp
    faults/gathering.cpp
    faults/heads.cpp
    faults/losses.cpp
    faults/masks.cpp
    faults/merging.cpp
    faults/positions.cpp
    faults/sharding.cpp
    layout_result.cpp
    rehearse.cpp
    runner.cpp
    shrink/moves.cpp
    shrink/shrink.cpp
    subjects/examination.cpp
    subjects/links.cpp
    subjects/operator_problem.cpp
    subjects/operators.cpp
    subjects/shapes.cpp
    subjects/sharding.cpp
    subjects/subject.cpp
    subjects/trial.cpp
    subjects/verify.cpp
    subjects/workspace.cpp
    symptom.cpp
    triage/diagnose.cpp
    triage/rerun.cpp
    trial_json.cpp
  USES cplab_readers cplab_step cplab_reports)
