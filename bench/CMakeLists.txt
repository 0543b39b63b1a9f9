add_cuda_program(launch_cost launch_cost.cu "${CMAKE_CURRENT_BINARY_DIR}")

if(CUPTI_LIBRARY)
  add_library(bare_cupti MODULE bare_cupti.c)
  set_target_properties(bare_cupti PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  target_link_libraries(bare_cupti PRIVATE cuda_headers "${CUPTI_LIBRARY}")
endif()
