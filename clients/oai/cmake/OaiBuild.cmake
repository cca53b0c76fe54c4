# Compiles code against a built OpenAirInterface. The layout of OAI's structs depends on its version and its build
# options, so the include folders and definitions are taken from that very build.

set(OAI_BUILD "" CACHE PATH "OAI's build folder, which holds nr-softmodem")

if(NOT EXISTS "${OAI_BUILD}/nr-softmodem")
  message(FATAL_ERROR "There is no nr-softmodem in '${OAI_BUILD}'. Give OAI's build folder as an absolute path, "
                      "such as -DOAI_BUILD=$HOME/openairinterface5g/cmake_targets/ran_build/build")
endif()
if(NOT EXISTS "${OAI_BUILD}/compile_commands.json")
  message(FATAL_ERROR "OAI's build does not list its compiler options. This adds the list and rebuilds nothing:\n"
                      "  cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON ${OAI_BUILD}")
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${OAI_BUILD}/nr-softmodem")

# Gives `target` the options with which OAI compiled its own `file`.
function(compile_like_oai target file)
  file(STRINGS "${OAI_BUILD}/compile_commands.json" line REGEX "\"command\":.*/${file}\"" LIMIT_COUNT 1)
  if(NOT line)
    message(FATAL_ERROR "${OAI_BUILD}/compile_commands.json does not mention ${file}, so this OAI is not supported")
  endif()
  string(REGEX REPLACE ",$" "" line "${line}")
  string(JSON command GET "{${line}}" command)
  separate_arguments(words UNIX_COMMAND "${command}")
  foreach(word IN LISTS words)
    if(word MATCHES "^-I(.+)" OR (previous STREQUAL "-isystem" AND word MATCHES "(.+)"))
      target_include_directories(${target} SYSTEM PRIVATE "${CMAKE_MATCH_1}")
    elseif(word MATCHES "^-[Dm]")
      target_compile_options(${target} PRIVATE "${word}")
    endif()
    set(previous "${word}")
  endforeach()
endfunction()

# Sets `variable` to the identifier that the linker gave nr-softmodem.
function(oai_build_id variable)
  execute_process(COMMAND "${CMAKE_READELF}" --notes "${OAI_BUILD}/nr-softmodem" OUTPUT_VARIABLE notes)
  if(NOT notes MATCHES "Build ID: ([0-9a-f]+)")
    message(FATAL_ERROR "${OAI_BUILD}/nr-softmodem has no build ID. Link it with -Wl,--build-id")
  endif()
  set(${variable} "${CMAKE_MATCH_1}" PARENT_SCOPE)
endfunction()
