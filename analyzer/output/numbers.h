/* Numbers as text: exact for programs, scaled for people. */
#pragma once

#include "analyzer/output/printer.h"

enum { NUMBER_BYTES = 64 };

/* Text that reads back as the same number. A real always has a point or an exponent. The
 * result lies somewhere in `text`. */
const char *exact_number(struct value number, char text[NUMBER_BYTES]);

/* Three significant digits and a unit, as in "1.25 ms". A GB is 10^9 bytes. */
const char *scaled_number(struct value number, enum unit unit, char text[NUMBER_BYTES]);
