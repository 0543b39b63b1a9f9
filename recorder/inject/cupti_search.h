/* Finds CUPTI at run time. It is never linked: the program may bring another version. */
#pragma once

#include <stddef.h>

/* cuptiGetVersion's numbers. */
enum { CUPTI_12_1 = 18, CUPTI_12_4 = 22, CUPTI_12_8 = 26, CUPTI_12_9 = 27, CUPTI_13_0 = 130000 };

/* A copy that is already loaded, else the chosen one, else one beside the program's CUDA runtime,
 * else a toolkit's. Returns dlopen's handle, or NULL with a message. */
void *find_cupti(char *why_not, size_t size);

/* A function of the driver that is already loaded, or NULL. */
void *driver_function(const char *name);
