#pragma once

#include <stddef.h>

/* Replaces each name wider than `width` with one that fits, leaving out what the names have in
 * common, so that different names still look different. The names are malloc'd UTF-8. */
void elide_names(char **names, size_t count, int width);
