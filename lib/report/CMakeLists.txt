find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)

ckpt_library(report
  SOURCES event_file.cpp metrics_lines.cpp run_comparison.cpp run_summary.cpp table.cpp
  PUBLIC ckpt_base)
target_include_directories(ckpt_report SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
