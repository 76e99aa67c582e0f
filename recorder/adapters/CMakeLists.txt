# Each adapter is a module in a folder beside the library. None links the recorder, nor its
# vendor's library: both are found when it is loaded. From the static library it takes only helpers.
function(add_adapter name)
    file(GLOB sources CONFIGURE_DEPENDS ${name}/*.c)
    add_library(${name}_adapter MODULE ${sources})
    set_target_properties(${name}_adapter PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/hindstat)
    target_link_libraries(${name}_adapter PRIVATE adapter_parts)
    target_link_options(${name}_adapter PRIVATE
        LINKER:-z,nodelete LINKER:--as-needed LINKER:--gc-sections)
    add_dependencies(${name}_adapter hindstat)
    install(TARGETS ${name}_adapter DESTINATION ${CMAKE_INSTALL_LIBDIR}/hindstat)
endfunction()

add_library(adapter_parts STATIC adapter.c drain.c)
target_link_libraries(adapter_parts PUBLIC hindstat_static ${CMAKE_DL_LIBS} Threads::Threads)

add_adapter(mspti)

# Only headers are needed, so this asks for less than FindCUDAToolkit, which wants nvcc.
option(HINDSTAT_CUDA "Build the NVTX and CUPTI adapters if NVIDIA's headers are found" ON)
set(cuda_places HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH ENV CONDA_PREFIX
    PATHS /usr/local/cuda /opt/cuda)
set(cuda_target targets/${CMAKE_SYSTEM_PROCESSOR}-linux)
set(cuda_includes PATH_SUFFIXES include ${cuda_target}/include targets/sbsa-linux/include
    extras/CUPTI/include)
if(HINDSTAT_CUDA)
    find_path(NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h ${cuda_places} ${cuda_includes})
    find_path(CUDA_INCLUDE_DIR crt/host_defines.h ${cuda_places} ${cuda_includes})
    find_path(CUPTI_INCLUDE_DIR cupti_activity.h ${cuda_places} ${cuda_includes})
    find_library(CUPTI_LIBRARY cupti ${cuda_places}
                 PATH_SUFFIXES lib64 lib ${cuda_target}/lib extras/CUPTI/lib64)
endif()

if(HINDSTAT_CUDA AND NVTX_INCLUDE_DIR)
    add_adapter(nvtx)
    target_include_directories(nvtx_adapter SYSTEM PRIVATE ${NVTX_INCLUDE_DIR})
else()
    message(NOTICE "Left out the NVTX adapter: it needs nvtx3/nvToolsExt.h under CUDAToolkit_ROOT")
endif()

if(HINDSTAT_CUDA AND CUPTI_INCLUDE_DIR AND EXISTS ${CUDA_INCLUDE_DIR}/cuda.h)
    add_adapter(cupti)
    target_include_directories(cupti_adapter SYSTEM PRIVATE ${CUPTI_INCLUDE_DIR} ${CUDA_INCLUDE_DIR})
    if(CUPTI_LIBRARY)
        target_compile_definitions(cupti_adapter PRIVATE HST_CUPTI_FILE="${CUPTI_LIBRARY}")
    endif()
else()
    message(NOTICE "Left out the CUPTI adapter: it needs cupti_activity.h and CUDA's headers "
                   "under CUDAToolkit_ROOT")
endif()
