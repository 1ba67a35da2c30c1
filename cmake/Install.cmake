# What `cmake --install` lays out. The result can be moved to another prefix.

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/hudic)

install(TARGETS hudic_command)
install(TARGETS hudic_shared hudic_static EXPORT hudic INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/hudic TYPE INCLUDE)

install(EXPORT hudic NAMESPACE hudic:: FILE hudic-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(hudic-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/hudic-config.cmake ${PROJECT_BINARY_DIR}/hudic-config-version.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH includes_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(private_libraries ${HUDIC_LIBRARY_NAMES} ${HUDIC_SYSTEM_LIBRARIES})
list(JOIN private_libraries " -l" private_libraries)
configure_file(cmake/hudic.pc.in hudic.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/hudic.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
