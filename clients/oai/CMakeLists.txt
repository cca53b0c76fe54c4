# The plug-in for OpenAirInterface: cmake -S clients/oai -B build -DOAI_BUILD=FOLDER && cmake --build build
cmake_minimum_required(VERSION 3.22)
project(hetric_oai C)

include(cmake/OaiBuild.cmake)
add_subdirectory(../c hetric EXCLUDE_FROM_ALL)
oai_build_id(build_id)

add_library(hetric_oai MODULE src/cell.c src/identity.c src/oai.c src/pdu.c src/preload.c src/resize.c
                              src/steering.c)
compile_like_oai(hetric_oai gNB_scheduler_ulsch.c)
target_compile_definitions(hetric_oai PRIVATE OAI_BUILD_ID="${build_id}" OAI_BUILD="${OAI_BUILD}")
target_compile_options(hetric_oai PRIVATE -O2 -Wall -fvisibility=hidden -Werror=implicit-function-declaration
                                          -Werror=incompatible-pointer-types)
target_link_libraries(hetric_oai PRIVATE hetric::static m)
# OAI's symbols must all be weak, since the shells and tools that OAI starts inherit LD_PRELOAD.
target_link_options(hetric_oai PRIVATE LINKER:-z,now LINKER:--no-undefined)
