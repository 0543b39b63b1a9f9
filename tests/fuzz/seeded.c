/* Runs a target on the files that it is given, on changed copies of them, and on random bytes. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/fuzz/fuzz.h"

enum { ROUNDS = 100, MOST_BYTES = 1 << 14 };

int main(int argc, char **argv) {
    static uint8_t data[MOST_BYTES];
    unsigned seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        size_t size = rand_r(&seed) % 2048;
        for (size_t i = 0; i < size; i++)
            data[i] = rand_r(&seed) % (i % 2 ? 256 : 24);
        LLVMFuzzerTestOneInput(data, size);
    }
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "re");
        if (!file)
            return 1;
        size_t size = fread(data, 1, sizeof data, file);
        fclose(file);
        for (int round = 0; round < ROUNDS && size; round++) {
            LLVMFuzzerTestOneInput(data, size);
            data[rand_r(&seed) % size] = data[rand_r(&seed) % size];
        }
    }
    return 0;
}
