#pragma once

#include "recorder/protocol.h"

/* Asks the collector for a channel and maps it, keeping no descriptor open. On failure it says why
 * in one line on standard error and returns NULL. */
struct channel *connect_to_collector(pid_t *collector);
