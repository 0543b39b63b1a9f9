/* CUPTI callbacks, for what activity records leave out: which graph a call was about, device
 * resets, and CUPTI's own failure. The driver's callbacks also fire beneath runtime calls. */
#pragma once

#include <cupti_callbacks.h>

void CUPTIAPI handle_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                              const void *data);

void enable_callbacks(CUpti_SubscriberHandle subscriber);
