# Each NAME_fuzz.c is a libFuzzer target, for which the script `run` gives the compiler and its
# flags. In any other build it is a test, which runs the inputs in seeds/NAME/.
if(NOT HINDSTAT_FUZZ)
    add_library(replay OBJECT replay.c)
endif()
file(GLOB targets CONFIGURE_DEPENDS *_fuzz.c)
foreach(source IN LISTS targets)
    get_filename_component(name ${source} NAME_WE)
    add_test_program(${name} ${source})
    if(HINDSTAT_FUZZ)
        target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    else()
        target_link_libraries(${name} PRIVATE replay)
        string(REPLACE _fuzz "" subject ${name})
        add_test(NAME fuzz.${subject} COMMAND ${name} tests/fuzz/seeds/${subject}
                 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    endif()
endforeach()
