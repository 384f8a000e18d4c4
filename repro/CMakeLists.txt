# The cases are compiled in, so that the binary runs from anywhere.
file(GLOB case_files CONFIGURE_DEPENDS cases/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${case_files})
foreach(path IN LISTS case_files)
  cmake_path(GET path FILENAME name)
  file(READ "${path}" text)
  string(APPEND case_entries "\n{\"${name}\", R\"cplab_case(${text})cplab_case\"},")
endforeach()
configure_file(embedded_cases.cpp.in embedded_cases.cpp @ONLY)

cplab_library(repro TORCH
  SOURCES
    "${CMAKE_CURRENT_BINARY_DIR}/embedded_cases.cpp"
    case.cpp
    catalogue.cpp
    fasta.cpp
    faults/attention.cpp
    faults/batches.cpp
    faults/configuration.cpp
    faults/faults.cpp
    faults/gathering.cpp
    layout_result.cpp
    runner.cpp
    trial_json.cpp
  USES cplab_step cplab_reports)
