#pragma once

#include "analyzer/trace.h"

/* Frees with no recorded allocation, in the whole trace. The memory records must be loaded. */
int64_t count_unmatched_frees(const gtrace_trace *trace);
