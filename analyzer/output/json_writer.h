/* Short ways to write JSON with yajl. Unknown numbers and NULL texts become null. */
#pragma once

#include <yajl/yajl_gen.h>

#include "common/value.h"

void json_text(yajl_gen json, const char *text);
void json_value(yajl_gen json, struct value value);

/* At most `width` columns of it, and then an ellipsis. */
void json_short_text(yajl_gen json, const char *text, int width);

static inline void json_integer(yajl_gen json, int64_t integer) {
    json_value(json, integer_value(integer));
}

/* A key and its value. */
static inline void json_put(yajl_gen json, const char *key, struct value value) {
    json_text(json, key);
    json_value(json, value);
}

static inline void json_open_array(yajl_gen json, const char *key) {
    json_text(json, key);
    yajl_gen_array_open(json);
}
