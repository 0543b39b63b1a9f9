/* Finds a few order statistics, exactly, without sorting everything. */
#pragma once

#include "common/base.h"

/* found[i] becomes what would be at index ranks[i] after a sort. The values are spoiled. */
void select_ranks(int64_t *values, size_t count, const size_t *ranks, size_t rank_count,
                  int64_t *found);

/* The index among `count` sorted values of the ceil(percent / 100 * count)-th smallest. */
size_t nearest_rank(double percent, size_t count);
