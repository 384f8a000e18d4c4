cplab_library(reports
  SOURCES
    output_file.cpp
    report.cpp
    terminal/bench.cpp
    terminal/cases.cpp
    terminal/layout.cpp
    terminal/table.cpp
    terminal/terminal.cpp
  USES cplab_support)
target_precompile_headers(cplab_reports PRIVATE <nlohmann/json.hpp> <fmt/format.h> <fmt/ranges.h>)
