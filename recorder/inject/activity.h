/* Turns CUPTI's activity records into messages. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void send_activity_records(uint8_t *buffer, size_t valid_size);

/* Tells CUPTI, where it can be told, not to record calls that only read a thread's state. */
void mute_trivial_calls(void);
