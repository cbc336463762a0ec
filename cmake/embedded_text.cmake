# Files that the library holds as string literals, in BUILD/generated.
set(generated ${PROJECT_BINARY_DIR}/generated)

function(read_literal path result)
  file(READ ${path} text)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  set(${result} "R\"text(${text})text\"" PARENT_SCOPE)
endfunction()

read_literal(src/report/page.html page)
file(CONFIGURE OUTPUT ${generated}/report/page.inc CONTENT "@page@" @ONLY)

# What every FPGA project has: {path there, contents}.
macro(add_project_file name path)
  read_literal(${path} literal)
  string(APPEND project_files "{\"${name}\", ${literal}},\n")
endmacro()
file(GLOB_RECURSE names RELATIVE ${PROJECT_SOURCE_DIR}/src/hls/project CONFIGURE_DEPENDS
     src/hls/project/*)
foreach(name ${names})
  add_project_file(${name} src/hls/project/${name})
endforeach()
add_project_file(library/hypercomplex.h src/ops/hypercomplex.h)
add_project_file(ridgeline/plugin.h include/ridgeline/plugin.h)
file(CONFIGURE OUTPUT ${generated}/hls/project.inc CONTENT "@project_files@" @ONLY)

set_source_files_properties(src/report/html.cc src/hls/files.cc PROPERTIES
                            INCLUDE_DIRECTORIES ${generated})
