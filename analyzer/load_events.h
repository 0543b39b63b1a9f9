/* Reads a table of timed events into its array, on every core. Part of trace_load. */
#pragma once

#include "analyzer/trace.h"

#define DAMAGED_ROW "the trace is damaged: a row has an impossible id or time"

/* The catalog must be loaded. */
bool load_events(gtrace_trace *trace, enum event_kind kind);
