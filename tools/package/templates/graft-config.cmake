# Defines graft::graft, graft::testing and graft::command, the program.

if(CMAKE_VERSION VERSION_LESS 3.19)
  set(graft_FOUND FALSE)
  set(graft_NOT_FOUND_MESSAGE "graft needs CMake 3.19 or later")
  return()
endif()
if(TARGET graft::graft)
  return()
endif()

get_filename_component(_graft_prefix "${CMAKE_CURRENT_LIST_FILE}" REALPATH)
get_filename_component(_graft_prefix "${_graft_prefix}/../../../.." ABSOLUTE)

add_library(graft::graft SHARED IMPORTED)
set_target_properties(graft::graft PROPERTIES
  IMPORTED_LOCATION "${_graft_prefix}/lib/libgraft.so"
  IMPORTED_SONAME libgraft.so
  INTERFACE_COMPILE_FEATURES cxx_std_20
  INTERFACE_INCLUDE_DIRECTORIES "${_graft_prefix}/include")

add_library(graft::testing SHARED IMPORTED)
set_target_properties(graft::testing PROPERTIES
  IMPORTED_LOCATION "${_graft_prefix}/lib/libgraft_testing.so"
  IMPORTED_SONAME libgraft_testing.so
  INTERFACE_LINK_LIBRARIES graft::graft)

add_executable(graft::command IMPORTED)
set_target_properties(graft::command PROPERTIES IMPORTED_LOCATION "${_graft_prefix}/bin/graft")

unset(_graft_prefix)

# GoogleTest is the project's own, or else the system's. The project may add its own further down,
# so this waits for the end of the folder.
function(_graft_link_googletest)
  if(NOT TARGET GTest::gtest)
    find_package(GTest QUIET)
  endif()
  foreach(library GTest::gtest_main GTest::gtest)
    if(TARGET ${library})
      set_property(TARGET graft::testing APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${library})
    endif()
  endforeach()
endfunction()
cmake_language(DEFER CALL _graft_link_googletest)
