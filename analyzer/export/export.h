/* The formats of `gtrace export` that are one file. Each writes to `path`, which exists. */
#pragma once

#include "gtrace.h"

bool export_html(gtrace_trace *trace, const char *path);
bool export_perfetto(gtrace_trace *trace, const char *path, bool compress);
