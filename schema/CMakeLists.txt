file(GLOB sources CONFIGURE_DEPENDS *.c)
file(GLOB sql CONFIGURE_DEPENDS *.sql)
add_library(gtrace_schema STATIC ${sources})
embed_files(gtrace_schema schema_sql ${sql})
target_link_libraries(gtrace_schema PUBLIC gtrace_common deps::sqlite deps::iberty ${CMAKE_DL_LIBS}
                      PRIVATE $<TARGET_NAME_IF_EXISTS:cuda_headers>)
