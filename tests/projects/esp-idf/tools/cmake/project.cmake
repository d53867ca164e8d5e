# Stands in for ESP-IDF's build system, with the commands that an exported component uses.
function(idf_component_register)
  cmake_parse_arguments(component "" "" "SRCS;INCLUDE_DIRS" ${ARGV})
  target_sources(app PRIVATE ${component_SRCS})
  target_include_directories(app PRIVATE ${component_INCLUDE_DIRS})
endfunction()

macro(project name)
  _project(${name} C)
  file(WRITE ${CMAKE_BINARY_DIR}/start.c "void app_main(void);\nint main(void) { app_main(); }\n")
  add_executable(app ${CMAKE_BINARY_DIR}/start.c)
  add_subdirectory(${EXTRA_COMPONENT_DIRS} component)
  add_subdirectory(main)
endmacro()
