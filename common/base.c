#include "common/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local char error_message[2048];

void set_error(const char *format, ...) {
    char message[sizeof error_message]; /* the arguments may point into error_message */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(error_message, message, strlen(message) + 1);
}

const char *last_error(void) {
    return error_message;
}

void *allocated(void *pointer) {
    if (!pointer) {
        fputs("gtrace: out of memory\n", stderr);
        exit(2);
    }
    return pointer;
}

void *zeroed(size_t count, size_t size) {
    return allocated(calloc(count ? count : 1, size));
}

char *formatted(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return allocated(length < 0 ? NULL : text);
}

const char *temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

double ratio(double dividend, double divisor) {
    if (dividend == UNKNOWN || divisor == UNKNOWN || divisor == 0)
        return UNKNOWN;
    return dividend / divisor;
}
