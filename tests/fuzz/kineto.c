#include <stdio.h>

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = scratch_file();
    FILE *file = fopen(path, "we");
    fwrite(data, 1, size, file);
    fclose(file);
    analyze_everything(path);
    return 0;
}
