# Stands in for Zephyr's build system, with the commands that an exported module uses.
project(zephyr C)
add_library(zephyr_interface INTERFACE)
add_executable(app)
target_link_libraries(app PRIVATE zephyr_interface)

file(STRINGS prj.conf options REGEX "=y$")
foreach(option ${options})
  string(REPLACE "=y" "" option ${option})
  set(${option} y)
endforeach()

function(zephyr_include_directories)
  target_include_directories(zephyr_interface INTERFACE ${ARGV})
endfunction()

macro(zephyr_library_named name)
  set(current_library ${name})
  add_library(${name} STATIC)
  target_link_libraries(app PRIVATE ${name})
  target_link_libraries(${name} PRIVATE zephyr_interface)
endmacro()

function(zephyr_library_sources)
  target_sources(${current_library} PRIVATE ${ARGV})
endfunction()

add_subdirectory(${EXTRA_ZEPHYR_MODULES} module)
