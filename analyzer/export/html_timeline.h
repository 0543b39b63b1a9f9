/* The page's timeline. Past a budget of blocks, neighbouring events are joined into bins. */
#pragma once

#include "analyzer/output/json_writer.h"
#include "analyzer/trace.h"

/* Writes the key "timeline" and its object. GPU work and ranges must be loaded. */
bool write_timeline(gtrace_trace *trace, yajl_gen json);
