# The plug-in, and the libraries that the rig preloads into OAI to make traffic and to measure it.
cmake_minimum_required(VERSION 3.22)
project(hetric_oai_rig C)

set(PLUGIN "${CMAKE_CURRENT_SOURCE_DIR}/../../../clients/oai")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")
include("${PLUGIN}/cmake/OaiBuild.cmake")
add_subdirectory("${PLUGIN}" plugin)
add_compile_options(-O2 -Wall)
add_link_options(LINKER:-Bsymbolic)

add_library(gnb_probe MODULE gnb.c board.c noise.c sctp.c real_time.c "${PLUGIN}/src/pdu.c")
compile_like_oai(gnb_probe gNB_scheduler_ulsch.c)
target_include_directories(gnb_probe PRIVATE "${PLUGIN}/src" "${PLUGIN}/../c/include")
target_link_libraries(gnb_probe PRIVATE m)

add_library(ue_probe MODULE ue.c board.c)
compile_like_oai(ue_probe nr_ue_scheduler.c)
target_include_directories(ue_probe PRIVATE "${PLUGIN}/src")
