# Defines hudic::hudic, the shared library, and hudic::hudic_static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/hudic-targets.cmake")
