# Builds pyloader's extension module, whose declarations come from the public headers.
find_package(Python REQUIRED COMPONENTS Interpreter Development.SABIModule)

file(GLOB public_headers CONFIGURE_DEPENDS csrc/include/packrt/*.h)
set(attributes_header ${PROJECT_SOURCE_DIR}/csrc/loops/attributes.h)
add_custom_command(OUTPUT _native.c
  COMMAND Python::Interpreter ${PROJECT_SOURCE_DIR}/cmake/generate_bindings.py
    ${PROJECT_SOURCE_DIR}/csrc/include/packrt ${attributes_header} _native.c
  DEPENDS cmake/generate_bindings.py ${public_headers} ${attributes_header}
  VERBATIM)

python_add_library(_native MODULE USE_SABI 3.10 WITH_SOABI ${PROJECT_BINARY_DIR}/_native.c)
target_include_directories(_native PRIVATE csrc/python csrc/loops)
target_link_libraries(_native PRIVATE packrt)
if(WIN32)
  # Python knows a module for the stable ABI by this suffix alone.
  set_target_properties(_native PROPERTIES SUFFIX .pyd)
  # The compiler's own libraries go inside, since a user's machine lacks their DLLs.
  target_link_options(_native PRIVATE -static LINKER:--gc-sections)
  # Before 3.12, Python's headers define this only for Visual C++.
  target_compile_definitions(_native PRIVATE $<$<EQUAL:${CMAKE_SIZEOF_VOID_P},8>:MS_WIN64=>)
elseif(APPLE)
  target_link_options(_native PRIVATE LINKER:-dead_strip)
else()
  # Only the module's entry point is exported, so nothing can clash with TVM or with libpackrt.so.
  target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections)
endif()
install(TARGETS _native DESTINATION pyloader)

# Compiling kernels and exporting firmware need the C sources.
if(NOT SKBUILD_STATE STREQUAL "editable")
  install(DIRECTORY csrc/ DESTINATION pyloader/_csrc)
endif()
