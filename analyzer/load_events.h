/* Reads a table of timed events into its array. Part of trace_load. */
#pragma once

#include "analyzer/trace.h"

#define DAMAGED_ROW "the trace is damaged: a row has an impossible id or time"

/* The catalog must be loaded. */
bool load_events(gtrace_trace *trace, enum event_kind kind);

/* A diversion that takes an import's GPU work and calls straight into the trace's arrays. */
bool take_imported_row(void *context, enum table table, const int64_t *row);
