# scripts/fuzz builds this with clang, and runs it.
add_executable(cplab_fuzz targets.cpp)
target_link_libraries(cplab_fuzz PRIVATE cplab_logs cplab_verify_parsers)
target_compile_definitions(cplab_fuzz PRIVATE CPLAB_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_options(cplab_fuzz PRIVATE -fsanitize=fuzzer,address,undefined)
set_target_properties(cplab_fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
