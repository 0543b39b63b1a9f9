/* Each target is a libFuzzer entry point. Without libFuzzer, seeded.c drives it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* An empty file, at the same path each time. */
const char *scratch_file(void);

/* Opens the file, and prints every report to nowhere. An error is fine; a crash is not. */
void analyze_everything(const char *path);
