/* Tells a file's format by its content, and turns it into a trace. Errors name the file. */
#pragma once

#include "schema/database.h"

/* Gives a read-only snapshot: the file itself if it is a trace, or else a temporary import.
 * The caller closes `*db`, also on failure. */
bool input_open(const char *path, sqlite3 **db, bool *being_recorded);

/* Writes the input as a trace into the empty file `output`. */
bool input_import(const char *path, const char *output);
