/* The public views, and a trace's filters as SQL over them. */
#pragma once

#include "analyzer/trace.h"

struct view {
    const char *name;
    const char *time_column; /* NULL if its rows are not events */
    bool has_process, has_device, has_stream;
};

/* Ends with a NULL name. */
extern const struct view all_views[];

const struct view *view_named(const char *name);

/* Prepares a query for the rows that the filters keep. In `columns` the view is `v`. */
bool view_select(gtrace_trace *trace, const struct view *view, const char *columns,
                 sqlite3_stmt **query);
