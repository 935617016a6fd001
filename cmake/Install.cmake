# What `cmake --install` puts in place: the libraries, their headers, the tools, the plugin, and the files that
# find_package and pkg-config read. All of it can be moved afterwards.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The major version rises only if programs built for an earlier release would break.
set_target_properties(fuse-mlir PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(fuse-run PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
set_target_properties(fuse-opt FusePlugin PROPERTIES INSTALL_RPATH ${LLVM_LIBRARY_DIR})

install(TARGETS fuse-mlir fuse-mlir-runtime fuse-mlir-runner EXPORT FuseMLIR INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS fuse-opt fuse-run FusePlugin LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
foreach(folder ${public_folders})
  install(DIRECTORY ${folder}/fuse-mlir TYPE INCLUDE)
endforeach()
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/FuseMLIR)
configure_package_config_file(cmake/FuseMLIRConfig.cmake.in package/FuseMLIRConfig.cmake
                              INSTALL_DESTINATION ${package_folder} PATH_VARS CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(package/FuseMLIRConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT FuseMLIR FILE FuseMLIRTargets.cmake NAMESPACE FuseMLIR:: DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/package/FuseMLIRConfig.cmake
              ${PROJECT_BINARY_DIR}/package/FuseMLIRConfigVersion.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/fuse-mlir.pc.in package/fuse-mlir.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/fuse-mlir.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
