/* The least that a CUPTI tracer can cost: it enables what gtrace does, and discards the records. */
#include <cupti_activity.h>
#include <stdio.h>
#include <stdlib.h>

enum { BUFFER_BYTES = 1 << 20 };

static void CUPTIAPI lend(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = malloc(BUFFER_BYTES);
    *size = BUFFER_BYTES;
    *most_records = 0;
}

static void CUPTIAPI discard(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                             size_t valid_size) {
    (void)context, (void)stream, (void)size, (void)valid_size;
    free(buffer);
}

static void require(CUptiResult result) {
    if (result != CUPTI_SUCCESS) {
        fprintf(stderr, "CUPTI failed with %d, so there is nothing to measure\n", result);
        exit(1);
    }
}

int InitializeInjection(void) {
    static const CUpti_ActivityKind kinds[] = {
        CUPTI_ACTIVITY_KIND_DEVICE,          CUPTI_ACTIVITY_KIND_RUNTIME,
        CUPTI_ACTIVITY_KIND_DRIVER,          CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
        CUPTI_ACTIVITY_KIND_MEMCPY,          CUPTI_ACTIVITY_KIND_MEMCPY2,
        CUPTI_ACTIVITY_KIND_MEMSET,          CUPTI_ACTIVITY_KIND_MEMORY2,
        CUPTI_ACTIVITY_KIND_MEMORY_POOL,     CUPTI_ACTIVITY_KIND_OVERHEAD,
        CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
    };
    require(cuptiActivityRegisterCallbacks(lend, discard));
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        require(cuptiActivityEnable(kinds[i]));
    return 1;
}
