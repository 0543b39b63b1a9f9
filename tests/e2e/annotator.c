/* NVTX inside a shared library, as a Python extension has it. */
#include <nvtx3/nvToolsExt.h>

void annotate(const char *name, int count) {
    while (count-- > 0) {
        nvtxRangePushA(name);
        nvtxRangePop();
    }
}
