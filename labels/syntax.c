/* Quoted tokens: UTF-8 that is not empty and has no control character, with \" and \\. */
#include "labels/syntax.h"

const char *token_quoted_end(const char *at, const char *end)
{
    struct text rest = {at + 1, (size_t)(end - at - 1)};
    while (rest.len) {
        uint32_t point = utf8_next(&rest);
        if (point == '"')
            return rest.data - at > 2 ? rest.data : NULL;
        if (point < ' ' || point == 0x7F || point >= UTF8_STRAY)
            return NULL;
        if (point == '\\') {
            point = rest.len ? utf8_next(&rest) : 0;
            if (point != '"' && point != '\\')
                return NULL;
        }
    }
    return NULL;
}
