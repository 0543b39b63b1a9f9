/* What /proc says about another process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* When the process started, in clock ticks since boot. */
uint64_t process_start_ticks(pid_t pid);

/* False once the process has ended, even if it was not reaped or its pid is in use again. */
bool process_is_running(pid_t pid, uint64_t start_ticks);

/* Its command line with secrets masked, or NULL. */
char *process_command(pid_t pid);
