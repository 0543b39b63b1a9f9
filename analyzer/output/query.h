#pragma once

#include "analyzer/output/printer.h"
#include "schema/database.h"

/* Streams a statement's rows to the printer, and finalizes it. */
bool print_query(sqlite3_stmt *statement, struct printer *printer);
