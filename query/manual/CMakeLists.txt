# The man pages are made by a program that links the tables of commands and settings.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
    message(NOTICE "Left out the man pages: set CMAKE_CROSSCOMPILING_EMULATOR to make them")
    return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(hindstat_manual ${sources})
set_target_properties(hindstat_manual PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(hindstat_manual PRIVATE query)

file(GLOB templates CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     ${PROJECT_SOURCE_DIR}/docs/man/*.[1-8])
list(TRANSFORM templates PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE inputs)
file(GLOB headers ${PROJECT_SOURCE_DIR}/include/hindstat/*)
set(pages ${PROJECT_BINARY_DIR}/man)
file(MAKE_DIRECTORY ${pages})
add_custom_command(OUTPUT ${pages}/man1/hindstat.1
    COMMAND ${CMAKE_COMMAND} -E remove_directory man1
    COMMAND ${CMAKE_COMMAND} -E remove_directory man3
    COMMAND hindstat_manual ${PROJECT_SOURCE_DIR} ${templates}
    DEPENDS hindstat_manual ${inputs} ${headers} ${PROJECT_SOURCE_DIR}/examples/hello.c
    WORKING_DIRECTORY ${pages} COMMENT "Making the man pages" VERBATIM)
add_custom_target(hindstat_man ALL DEPENDS ${pages}/man1/hindstat.1)
install(DIRECTORY ${pages}/ TYPE MAN)
