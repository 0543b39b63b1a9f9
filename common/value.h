/* One cell, on its way into SQLite or out to a printer. */
#pragma once

#include "common/base.h"

enum value_type { VALUE_NULL, VALUE_INTEGER, VALUE_REAL, VALUE_TEXT };

struct value {
    enum value_type type;
    union {
        int64_t integer;
        double real;
        const char *text;
    };
};

static inline struct value integer_value(int64_t integer) {
    return (struct value){integer == UNKNOWN ? VALUE_NULL : VALUE_INTEGER, .integer = integer};
}

static inline struct value real_value(double real) {
    return (struct value){real == UNKNOWN ? VALUE_NULL : VALUE_REAL, .real = real};
}

static inline struct value text_value(const char *text) {
    return (struct value){text ? VALUE_TEXT : VALUE_NULL, .text = text};
}
