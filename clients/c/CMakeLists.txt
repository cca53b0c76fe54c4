# Targets: hetric::hetric is the shared library, and hetric::static links into a program or a plug-in.
cmake_minimum_required(VERSION 3.22)
project(hetric VERSION 0.1.0 LANGUAGES C)
include(GNUInstallDirs)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

add_library(hetric_objects OBJECT src/connection.c src/handle.c src/lease.c src/outbox.c src/slots.c src/wire.c)
target_include_directories(hetric_objects PRIVATE include)
target_compile_features(hetric_objects PRIVATE c_std_11)
target_compile_options(hetric_objects PRIVATE -Wall -Wextra -Wconversion -Wshadow)
set_target_properties(hetric_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_library(hetric_shared SHARED $<TARGET_OBJECTS:hetric_objects>)
add_library(hetric_static STATIC $<TARGET_OBJECTS:hetric_objects>)
add_library(hetric::hetric ALIAS hetric_shared)
add_library(hetric::static ALIAS hetric_static)
set_target_properties(hetric_shared hetric_static PROPERTIES OUTPUT_NAME hetric)
set_target_properties(hetric_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_include_directories(hetric_shared INTERFACE include)
target_include_directories(hetric_static INTERFACE include)
# Symbols are bound at load, since the dynamic linker would otherwise run inside the first slot.
target_link_options(hetric_shared PRIVATE LINKER:-z,now)

if(PROJECT_IS_TOP_LEVEL)
  # Paths are relative to the .pc file, so that `cmake --install --prefix` can put the tree anywhere.
  file(RELATIVE_PATH PREFIX_FROM_PC_FILE ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
  file(RELATIVE_PATH INCLUDE_FROM_PREFIX ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  file(RELATIVE_PATH LIB_FROM_PREFIX ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
  configure_file(hetric.pc.in hetric.pc @ONLY)
  install(TARGETS hetric_shared hetric_static)
  install(FILES include/hetric.h TYPE INCLUDE)
  install(FILES ${PROJECT_BINARY_DIR}/hetric.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
