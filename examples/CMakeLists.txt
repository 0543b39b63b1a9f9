add_executable(hottest hottest.c)
set_target_properties(hottest PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(hottest PRIVATE libgtrace)

if(GTRACE_HAS_CUDA)
  add_cuda_program(smoothing smoothing.cu "${CMAKE_CURRENT_BINARY_DIR}")
endif()
