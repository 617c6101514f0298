add_subdirectory(readers)

ckpt_library(data
  SOURCES data_report.cpp dataset.cpp load_report.cpp mixture.cpp order.cpp packing.cpp prompt.cpp prompt_file.cpp
          prompt_settings.cpp
          cache/cache_entry.cpp cache/checked_text.cpp cache/file_hash.cpp cache/mapped_file.cpp cache/overlap.cpp
          cache/record_encoder.cpp cache/table_folder.cpp cache/token_cache.cpp cache/token_table.cpp
          cache/tokenize_job.cpp
          chat/answer_finder.cpp chat/built_in_format.cpp chat/chat_template.cpp chat/chat_writer.cpp
          chat/dropped_fields.cpp chat/jinja_values.cpp chat/markers.cpp chat/template_writer.cpp
          rows/conversation_encoder.cpp rows/fields.cpp rows/known_fields.cpp rows/preference_encoder.cpp
          rows/preference_parser.cpp rows/row.cpp rows/row_encoder.cpp
          rows/row_forms.cpp rows/row_parser.cpp rows/row_template.cpp rows/shared_prompt.cpp rows/text_checks.cpp
          rows/token_counter.cpp rows/token_rows.cpp rows/truncation.cpp rows/turns.cpp
  PUBLIC ckpt_config ckpt_jinja ckpt_readers ckpt_tokenizer)
