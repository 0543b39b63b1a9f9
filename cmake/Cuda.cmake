# Finds the CUDA toolkit, which is needed only at build time. CMake's own module is not used because
# it wants nvcc and NVIDIA's folder layout, and conda's and pip's packages may have neither.
# As a script (cmake -P), this fails if there is none.
option(GTRACE_CUDA "Use the CUDA toolkit if there is one" ON)

set(roots ${CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH} "${CMAKE_CURRENT_LIST_DIR}/../.deps/cuda")
find_program(NVCC nvcc HINTS ${roots} PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(NVCC)
  get_filename_component(nvcc_root "${NVCC}/../.." ABSOLUTE)
endif()
list(APPEND roots ${nvcc_root} /usr/local/cuda)
set(target targets/x86_64-linux)
set(includes include ${target}/include targets/sbsa-linux/include extras/CUPTI/include)
set(libraries lib64 lib ${target}/lib targets/sbsa-linux/lib extras/CUPTI/lib64)

find_path(CUDA_INCLUDE_DIR cuda_occupancy.h HINTS ${roots} PATH_SUFFIXES ${includes})
find_path(CUPTI_INCLUDE_DIR cupti_activity.h HINTS ${roots} PATH_SUFFIXES ${includes})
find_path(NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h HINTS ${roots} PATH_SUFFIXES ${includes})

set(cuda_version 0)
if(CUDA_INCLUDE_DIR)
  file(STRINGS "${CUDA_INCLUDE_DIR}/cuda.h" cuda_version REGEX "^#define CUDA_VERSION ")
  string(REGEX MATCH "[0-9]+" cuda_version "${cuda_version}")
endif()

if(CMAKE_SCRIPT_MODE_FILE)
  if(NOT CUPTI_INCLUDE_DIR OR NOT NVTX_INCLUDE_DIR OR cuda_version LESS 12010)
    message(FATAL_ERROR "No CUDA toolkit")
  endif()
  return()
elseif(NOT GTRACE_CUDA OR NOT CUPTI_INCLUDE_DIR OR NOT NVTX_INCLUDE_DIR OR cuda_version LESS 12010)
  message(WARNING "No CUDA toolkit (12.1 or later, with CUPTI and NVTX) is in use: gtrace is built "
                  "without `record`, and occupancy will be null. Set CUDAToolkit_ROOT to name one.")
  return()
endif()

set(GTRACE_HAS_CUDA ON)
find_library(CUPTI_LIBRARY cupti HINTS ${roots} PATH_SUFFIXES ${libraries})
math(EXPR CUDA_MAJOR "${cuda_version} / 1000")
add_compile_definitions(GTRACE_HAS_CUDA)
add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE
  "${CUDA_INCLUDE_DIR}" "${CUPTI_INCLUDE_DIR}" "${NVTX_INCLUDE_DIR}")

# add_cuda_program(NAME SOURCE FOLDER) builds SOURCE into FOLDER/NAME with nvcc, if there is one.
# The code is PTX, so that any GPU runs it, and machine code for the newer data-centre GPUs.
function(add_cuda_program name source folder)
  if(NOT NVCC OR GTRACE_SANITIZE)
    return()
  endif()
  file(GLOB headers "${CMAKE_CURRENT_SOURCE_DIR}/*.cuh")
  add_custom_command(
    OUTPUT "${folder}/${name}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND "${NVCC}" -O2 -std=c++17 "-I${PROJECT_SOURCE_DIR}" "-I${NVTX_INCLUDE_DIR}"
            "-gencode=arch=compute_75,code=compute_75" "-gencode=arch=compute_80,code=sm_80"
            "-gencode=arch=compute_90,code=sm_90" -Xcompiler=-Wall,-Wextra
            "${CMAKE_CURRENT_SOURCE_DIR}/${source}" -o "${folder}/${name}" -ldl
    DEPENDS "${source}" ${headers}
    VERBATIM)
  add_custom_target(cuda_${name} ALL DEPENDS "${folder}/${name}")
endfunction()
