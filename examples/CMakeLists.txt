add_cuda_program(smoothing smoothing.cu "${CMAKE_CURRENT_BINARY_DIR}")
