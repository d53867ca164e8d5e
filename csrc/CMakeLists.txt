set(folders core control devices format planner state abi ops loops loops/*)
if(PACKRT_HOST)
  list(APPEND folders host host/os)
endif()
list(TRANSFORM folders APPEND "/*.c")
file(GLOB sources CONFIGURE_DEPENDS ${folders})

add_library(packrt ${sources})
add_library(packrt::packrt ALIAS packrt)
target_compile_features(packrt PUBLIC c_std_11)
target_include_directories(packrt PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Without contraction, a float result does not depend on whether the CPU has a fused multiply-add.
# Assuming no float traps and no errno changes no result, and lets more loops be vectorised.
target_compile_options(packrt PRIVATE
  ${packrt_warnings} -Wconversion -ffp-contract=off -fno-trapping-math -fno-math-errno -ffunction-sections -fdata-sections)
# With no DEFINE_SYMBOL, the static and the shared library have the same objects.
set_target_properties(packrt PROPERTIES DEFINE_SYMBOL ""
  C_VISIBILITY_PRESET hidden VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

if(NOT PACKRT_MESSAGES)
  target_compile_definitions(packrt PUBLIC PACKRT_NO_MESSAGES)
endif()

# GCC does not align Windows' stack for AVX2, yet stores vectors there as if it had (its bug 54412).
if(WIN32 AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
  target_compile_options(packrt PRIVATE -Wa,-muse-unaligned-vector-move)
endif()

if(PACKRT_HOST)
  set_target_properties(packrt PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_definitions(packrt PRIVATE PACKRT_HOSTED _GNU_SOURCE _FILE_OFFSET_BITS=64)
  if(NOT WIN32)
    find_package(Threads REQUIRED)
    target_link_libraries(packrt PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m)
  endif()
endif()

if(PACKRT_HOST AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_link_options(packrt PRIVATE LINKER:-Bsymbolic-functions)
  # A kernel call reads a thread-local variable, and descriptors make that cheap in a shared library.
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    target_compile_options(packrt PRIVATE -mtls-dialect=gnu2)
  endif()
endif()

# For compiling TVM's C output: stand-ins for the headers that it includes.
add_library(packrt_tvm_headers INTERFACE)
add_library(packrt::tvm_headers ALIAS packrt_tvm_headers)
set_target_properties(packrt_tvm_headers PROPERTIES EXPORT_NAME tvm_headers)
target_include_directories(packrt_tvm_headers INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/abi/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/packrt/tvm_headers>)
