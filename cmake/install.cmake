# What `cmake --install` gives. No file names the prefix, so the tree can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS dynreduce EXPORT dynreduce INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/dynreduce TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/dynreduce)
if(DYNREDUCE_BUILD_PROGRAMS)
  install(TARGETS dynreduce-cache reduce_driver_online)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/dynreduce)
install(EXPORT dynreduce NAMESPACE dynreduce:: FILE dynreduce-targets.cmake
        DESTINATION ${package_folder})
write_basic_package_version_file(dynreduce-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/dynreduce-config.cmake ${PROJECT_BINARY_DIR}/dynreduce-config-version.cmake
        DESTINATION ${package_folder})

foreach(folder IN ITEMS LIBDIR INCLUDEDIR)
  cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_${folder} BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
             OUTPUT_VARIABLE full_${folder})
  cmake_path(RELATIVE_PATH full_${folder} BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
             OUTPUT_VARIABLE prefix_to_${folder})
endforeach()
cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${full_LIBDIR}/pkgconfig
           OUTPUT_VARIABLE pc_to_prefix)
configure_file(cmake/dynreduce.pc.in dynreduce.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/dynreduce.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
