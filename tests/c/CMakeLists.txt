# One program and one test for each test_*.c.
set(print print.c)
set(board "")
if(PACKRT_BOARD)
  set(print board/print.c)
  set(board packrt::board)
endif()
set(PACKRT_TEST_PRINT ${CMAKE_CURRENT_SOURCE_DIR}/${print} CACHE FILEPATH "Defines test_print")

# A board has no files, so the bundle becomes an array.
file(READ ${CMAKE_CURRENT_SOURCE_DIR}/../data/bundles/version1.prt bundle HEX)
string(REGEX REPLACE ".." "0x\\0,\n" bundle "${bundle}")
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/kept_bundle.inc CONTENT "${bundle}")

add_library(packrt_test_support STATIC check.c fixture.c kept_bundle.c ${PACKRT_TEST_PRINT})
target_include_directories(packrt_test_support PUBLIC . PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(packrt_test_support PUBLIC ${packrt_warnings})
target_link_libraries(packrt_test_support PUBLIC packrt ${board})

file(GLOB tests CONFIGURE_DEPENDS test_*.c)
if(PACKRT_HOST)
  file(GLOB host_tests CONFIGURE_DEPENDS host/test_*.c)
  if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
    # One loads a library, and the other needs a libm whose sines are exact for any angle.
    list(FILTER host_tests EXCLUDE REGEX "test_(library|elementary).c$")
  endif()
  list(APPEND tests ${host_tests})
  target_compile_definitions(packrt_test_support PUBLIC TEST_ROOM=64 _GNU_SOURCE)
endif()

foreach(source IN LISTS tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE packrt_test_support ${board})
  # A target's name as the command brings in CMAKE_CROSSCOMPILING_EMULATOR.
  add_test(NAME ${name} COMMAND ${name})
  # Only to end a hang: on a slow, busy machine an emulated test takes minutes.
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endforeach()

if(TARGET test_library)
  target_link_libraries(test_elementary PRIVATE m)
  add_library(slot_kernels MODULE host/slot_kernels.c)
  target_link_libraries(slot_kernels PRIVATE packrt::tvm_headers)
  add_dependencies(test_library slot_kernels)
  target_compile_definitions(test_library PRIVATE SLOT_KERNELS="$<TARGET_FILE:slot_kernels>")
endif()
