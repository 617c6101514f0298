find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)

ckpt_library(report
  SOURCES
    event_file.cpp log_file.cpp loss_curve.cpp metrics_lines.cpp model_card.cpp run_comparison.cpp run_summary.cpp
    table.cpp terminal_report.cpp
  PUBLIC ckpt_base)
target_include_directories(ckpt_report SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
