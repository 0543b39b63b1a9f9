#pragma once

#include "schema/events.h"

/* Blocks of this shape that fit on one SM, by NVIDIA's calculator. 0 if that cannot be told. */
int blocks_per_sm(const struct gpu_limits *gpu, const struct launch_shape *shape);

/* min(blocks that fit on an SM, grid blocks / SMs) * threads per block / threads per SM,
 * or UNKNOWN. */
double estimate_occupancy(const struct gpu_limits *gpu, const struct launch_shape *shape);
