# Defines the targets ridgeline::static, ridgeline::shared and ridgeline::plugin.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(fmt)
find_dependency(simdjson)
include(${CMAKE_CURRENT_LIST_DIR}/ridgeline-targets.cmake)
