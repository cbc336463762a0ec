# Defines the targets ridgeline::static, ridgeline::shared and ridgeline::plugin. Only the first
# needs the development files of fmt, simdjson, libsodium and minizip.
find_package(Threads QUIET)
find_package(fmt QUIET)
find_package(simdjson QUIET)
include(${CMAKE_CURRENT_LIST_DIR}/ridgeline-targets.cmake)
