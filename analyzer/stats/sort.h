/* Radix sorts: several times faster than qsort on millions, and free on what is already in order.
 */
#pragma once

#include "common/base.h"

/* An event's position, under the key that it is sorted by. */
struct keyed {
    int64_t key;
    uint32_t index, tag;
};

/* Stable, so sorting by one key and then by another sorts by both. */
void sort_keyed(struct keyed *items, size_t count);
void sort_integers(int64_t *values, size_t count);

/* The position of the first item whose key is not below `key`. */
size_t first_from(const struct keyed *items, size_t count, int64_t key);

/* The same, and faster when the answer is close to `guess`. */
size_t first_from_near(const struct keyed *items, size_t count, int64_t key, size_t guess);
