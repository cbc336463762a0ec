# Assembles the package in BUILD/python/ridgeline, so that PYTHONPATH=BUILD/python finds it.
if(NOT DEFINED Python_EXECUTABLE AND EXISTS ${PROJECT_SOURCE_DIR}/.venv)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python)
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
nanobind_add_module(ridgeline_python NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS NB_DOMAIN ridgeline
                    ${sources})
set_target_properties(ridgeline_python PROPERTIES OUTPUT_NAME _core
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/ridgeline)
target_compile_definitions(ridgeline_python PRIVATE RIDGELINE_VERSION="${PROJECT_VERSION}")
target_link_libraries(ridgeline_python PRIVATE ridgeline::static Python::NumPy)
target_link_options(ridgeline_python PRIVATE LINKER:--exclude-libs,ALL)
install(TARGETS ridgeline_python DESTINATION ridgeline COMPONENT python EXCLUDE_FROM_ALL)

file(GLOB_RECURSE package_files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS
     ridgeline/*.py ridgeline/*.pyi ridgeline/py.typed ridgeline/*.cc ridgeline/*.h
     _ridgeline_slot/*.py)
foreach(file ${package_files})
  configure_file(${file} ${file} COPYONLY)
endforeach()

# What the PyTorch adapter is compiled with, on the user's machine.
foreach(name allocator data_type device_memory eager error)
  set(header ${PROJECT_SOURCE_DIR}/include/ridgeline/${name}.h)
  configure_file(${header} ridgeline/include/ridgeline/${name}.h COPYONLY)
  install(FILES ${header} DESTINATION ridgeline/include/ridgeline COMPONENT python EXCLUDE_FROM_ALL)
endforeach()

# The entry points of pyproject.toml, so that frameworks find this copy as they do an installed one.
file(READ ${PROJECT_SOURCE_DIR}/pyproject.toml project_file)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/pyproject.toml)
string(REGEX MATCH "\\[project.entry-points.*\n\n\\[project.scripts" points "${project_file}")
string(REGEX REPLACE "project.entry-points.|\"|\\[project.scripts" "" points "${points}")
file(CONFIGURE OUTPUT ridgeline.dist-info/entry_points.txt CONTENT "${points}")
file(CONFIGURE OUTPUT ridgeline.dist-info/METADATA
     CONTENT "Metadata-Version: 2.1\nName: ridgeline\nVersion: ${PROJECT_VERSION}\n")

# `python -m ridgeline` and the installed script start this copy of the command.
if(TARGET ridgeline_cli)
  set(command ${CMAKE_CURRENT_BINARY_DIR}/ridgeline/bin/ridgeline)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/ridgeline/bin)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/ridgeline ${command} SYMBOLIC)
  install(TARGETS ridgeline_cli DESTINATION ridgeline/bin COMPONENT python EXCLUDE_FROM_ALL)
endif()
