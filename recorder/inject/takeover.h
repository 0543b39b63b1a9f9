/* Notices another profiler that has registered its own buffers, as torch.profiler does. CUPTI gives
 * no error then: our callbacks go on, and our records stop. So before a forced flush, which must
 * deliver everything, we make a harmless call and see whether its record comes back. */
#pragma once

#include <cupti_activity.h>
#include <stdbool.h>

#include "recorder/inject/callbacks.h"

#define PROBE_CALL DRIVER_CALL(cuDriverGetVersion)

/* Before and after the flush, on a thread that makes no other CUDA call. */
void takeover_probe(void);
void takeover_check(void);

void takeover_note_callback(void);
bool takeover_is_probe(const CUpti_ActivityAPI *call);

/* Says so, once. */
void takeover_report(void);
