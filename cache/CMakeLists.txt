find_package(SQLite3 REQUIRED)

target_sources(dynreduce_engine PRIVATE
  database.cpp
  files.cpp
  patience.cpp
  settings.cpp
  sha256.cpp
  sqlite.cpp)
target_link_libraries(dynreduce_engine PRIVATE SQLite::SQLite3)
