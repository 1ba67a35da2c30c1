# Finds the system libraries. scripts/install-packages installs the same packages.
#
#   hudic_find(PACKAGE HEADER path [LIBRARY name] [OPTIONAL MACRO])
#
# PACKAGE is the Debian package. Without LIBRARY only the header is used. An optional dependency
# defines MACRO where it is found; -DHUDIC_WITHOUT=PACKAGE;... builds as if it were not.

set(HUDIC_WITHOUT "" CACHE STRING "Optional packages not to use, by their Debian names")

find_package(Threads REQUIRED)
set(HUDIC_SYSTEM_LIBRARIES m ${CMAKE_DL_LIBS})
set(missing_packages "")

macro(hudic_find package)
  cmake_parse_arguments(wanted "" "HEADER;LIBRARY;OPTIONAL" "" ${ARGN})
  string(MAKE_C_IDENTIFIER "HUDIC_${package}" key)
  find_path(${key}_INCLUDE ${wanted_HEADER})
  if(wanted_LIBRARY)
    find_library(${key}_LIBRARY ${wanted_LIBRARY})
  endif()
  if(wanted_OPTIONAL AND "${package}" IN_LIST HUDIC_WITHOUT)
    message(STATUS "Building without ${package}, as asked")
  elseif(${key}_INCLUDE AND (NOT wanted_LIBRARY OR ${key}_LIBRARY))
    list(APPEND HUDIC_PACKAGES ${package})
    list(APPEND HUDIC_SYSTEM_INCLUDES ${${key}_INCLUDE})
    list(APPEND HUDIC_FEATURES ${wanted_OPTIONAL})
    list(APPEND HUDIC_LIBRARY_PATHS ${${key}_LIBRARY})
    list(APPEND HUDIC_LIBRARY_NAMES ${wanted_LIBRARY})
  elseif(wanted_OPTIONAL)
    message(STATUS "Building without ${wanted_HEADER}, which the package ${package} has")
  else()
    string(APPEND missing_packages " ${package}")
  endif()
endmacro()

hudic_find(libdeflate-dev HEADER libdeflate.h LIBRARY deflate)
hudic_find(libzstd-dev HEADER zstd.h LIBRARY zstd)
hudic_find(liblz4-dev HEADER lz4.h LIBRARY lz4)
hudic_find(libbrotli-dev HEADER brotli/decode.h LIBRARY brotlidec)
if(HUDIC_VECTORS)
  hudic_find(libisal-dev HEADER isa-l/igzip_lib.h LIBRARY isal OPTIONAL HUDIC_HAVE_ISAL)
endif()
hudic_find(libxxhash-dev HEADER xxhash.h)
hudic_find(libcurl4-openssl-dev HEADER curl/curl.h OPTIONAL HUDIC_WITH_CURL) # loaded at first use

if(HUDIC_TESTS)
  find_library(HUDIC_CMOCKA cmocka)
  if(NOT HUDIC_CMOCKA)
    string(APPEND missing_packages " libcmocka-dev")
  endif()
endif()
if(HUDIC_TESTS OR HUDIC_FUZZ)
  find_library(HUDIC_SNAPPY snappy) # the oracle for our own decoder
  if(NOT HUDIC_SNAPPY)
    string(APPEND missing_packages " libsnappy-dev")
  endif()
endif()

if(missing_packages)
  message(FATAL_ERROR "hudic needs libraries that are not installed. On Debian or Ubuntu:\n"
                      "  sudo apt-get install${missing_packages}")
endif()
