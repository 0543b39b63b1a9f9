/* Asks the driver and CUPTI about themselves in a child process, since either may crash or hang. */
#pragma once

#include <limits.h>
#include <stdbool.h>

enum stage { STAGE_DRIVER, STAGE_CUPTI, STAGE_DONE };

struct examination {
    enum stage stage; /* how far the child got */
    int signal;       /* what ended it early, or 0 */

    bool has_driver;
    int driver_version, init_result;
    int gpu_count, least_capability, most_capability; /* 90 is 9.0 */
    char gpu_name[256];

    char cupti_path[PATH_MAX], why_no_cupti[512];
    unsigned cupti_version;
    int subscribe_result;
};

bool examine_machine(struct examination *result);
