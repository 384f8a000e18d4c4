cplab_library(support
  SOURCES child_process.cpp expression.cpp fasta.cpp input_file.cpp json_fields.cpp json_text.cpp jsonl.cpp
    length_list.cpp progress.cpp text.cpp
  USES ZLIB::ZLIB)

if(indicators_FOUND)
  target_sources(cplab_support PRIVATE progress_bar.cpp)
  target_link_libraries(cplab_support PRIVATE indicators::indicators)
else()
  target_sources(cplab_support PRIVATE no_progress_bar.cpp)
endif()

if(CPLAB_TOOL)
  # Its target has had a namespace only since version 0.8.
  cplab_library(yaml SOURCES yaml.cpp USES cplab_support $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
endif()
