cplab_library(support
  SOURCES input_file.cpp json_fields.cpp json_text.cpp progress.cpp text.cpp
  USES ZLIB::ZLIB)

if(indicators_FOUND)
  target_sources(cplab_support PRIVATE progress_bar.cpp)
  target_link_libraries(cplab_support PRIVATE indicators::indicators)
else()
  target_sources(cplab_support PRIVATE no_progress_bar.cpp)
endif()
