/* Can this machine record, and if not, what is to be done. */
#pragma once

enum verdict { VERDICT_OK, VERDICT_WARNING, VERDICT_PROBLEM };

struct diagnosis {
    const char *subject;
    enum verdict verdict;
    char *finding;   /* the caller frees it */
    const char *fix; /* NULL if all is well */
};

/* A vector, or NULL on error. `folder` is where the trace would go. */
struct diagnosis *diagnose(const char *folder);
