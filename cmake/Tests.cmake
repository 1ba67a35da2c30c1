# Each tests/unit/test_*.c is a program. They run from the repository's root.

file(GLOB test_sources CONFIGURE_DEPENDS tests/unit/test_*.c)
file(GLOB support_sources CONFIGURE_DEPENDS tests/unit/support/*.c)
add_library(test_base INTERFACE)
target_include_directories(test_base INTERFACE src tests/unit)
target_include_directories(test_base SYSTEM INTERFACE ${HUDIC_SYSTEM_INCLUDES})
target_compile_definitions(test_base INTERFACE ${HUDIC_FEATURES})
target_link_libraries(test_base INTERFACE hudic_static ${HUDIC_CMOCKA})
if(support_sources)
  add_library(test_support STATIC ${support_sources})
  target_link_libraries(test_support PUBLIC test_base)
else()
  add_library(test_support ALIAS test_base)
endif()

# Those that `make test` also runs under ThreadSanitizer.
add_custom_target(thread_tests)

foreach(source ${test_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  if(name MATCHES threads)
    add_dependencies(thread_tests ${name})
  endif()
endforeach()
