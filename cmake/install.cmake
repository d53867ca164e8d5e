# Installs the C library for find_package and pkg-config.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/packrt)
install(TARGETS packrt packrt_tvm_headers EXPORT packrt)
install(DIRECTORY csrc/include/packrt DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY csrc/abi/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/packrt/tvm_headers)
install(EXPORT packrt NAMESPACE packrt:: FILE packrt-targets.cmake DESTINATION ${package_dir})

configure_file(cmake/packrt-config.cmake.in packrt-config.cmake @ONLY)
write_basic_package_version_file(packrt-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/packrt-config.cmake
  ${PROJECT_BINARY_DIR}/packrt-config-version.cmake DESTINATION ${package_dir})

# Relative to the .pc file, so that `cmake --install --prefix` and moving the tree both work.
file(RELATIVE_PATH pc_include_dir
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(pc_libs "")
if(PACKRT_HOST AND NOT WIN32)
  set(pc_libs "-pthread -ldl -lm")
endif()
configure_file(cmake/packrt.pc.in packrt.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/packrt.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
