# Each tests/unit/test_*.c is a program. They run from the repository's root.

file(GLOB test_sources CONFIGURE_DEPENDS tests/unit/test_*.c)
file(GLOB support_sources CONFIGURE_DEPENDS tests/unit/support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC src tests/unit)
target_include_directories(test_support SYSTEM PUBLIC ${HUDIC_SYSTEM_INCLUDES})
target_compile_definitions(test_support PUBLIC ${HUDIC_FEATURES})
target_link_libraries(test_support PUBLIC hudic_static ${HUDIC_CMOCKA})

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
