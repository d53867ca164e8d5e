cmake_minimum_required(VERSION 3.21)

file(STRINGS csrc/include/packrt/base.h version_line REGEX "define PACKRT_VERSION")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(packrt VERSION ${version} LANGUAGES C)

include(GNUInstallDirs)

if(MSVC)
  message(FATAL_ERROR "packrt is written for GCC and Clang, and Visual C++ cannot build it. "
    "Put MinGW-w64's gcc on the PATH, and set CC=gcc.")
endif()

set(has_os OFF)
if(CMAKE_SYSTEM_NAME MATCHES "^(Linux|Darwin|Windows)$")
  set(has_os ON)
endif()
option(PACKRT_HOST "Build the host layer: files, shared libraries and threads" ${has_os})
option(PACKRT_MESSAGES "Keep the text of error messages" ON)
option(PACKRT_TESTS "Build the C tests" OFF)
option(PACKRT_FUZZ "Build the fuzz targets" OFF)
option(PACKRT_WERROR "Treat warnings as errors" ${PACKRT_TESTS})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(packrt_warnings -Wall -Wextra -Wshadow -Wvla $<$<BOOL:${PACKRT_WERROR}>:-Werror>)

add_subdirectory(csrc)
if(PACKRT_BOARD)
  add_subdirectory(csrc/boards)
endif()

if(SKBUILD)
  include(cmake/python.cmake)
else()
  include(cmake/install.cmake)
endif()

if(PACKRT_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
endif()

if(PACKRT_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
