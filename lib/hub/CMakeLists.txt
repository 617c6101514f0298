find_package(CURL 7.61 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

ckpt_library(hub
  SOURCES cache.cpp client.cpp dataset_address.cpp download.cpp environment.cpp etag.cpp glob.cpp glob_examples.cpp
          http.cpp hub_dataset.cpp hub_model.cpp listing.cpp model_folder.cpp parallel.cpp partial_files.cpp
          repository.cpp retry.cpp
  PUBLIC ckpt_base
  PRIVATE CURL::libcurl OpenSSL::Crypto)
