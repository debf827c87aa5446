/* An encoding of single bytes that keeps ASCII, such as Windows-1252, as a table from iconv. */
#pragma once

#include "formats/input.h"

/* `*charset` is NULL if the encoding is of another kind. It is freed with free(). */
int charset_open(const struct coding *coding, struct charset **charset, struct error *err);
/* EIO for a byte that the encoding does not have; `text` then ends before it. */
int charset_to_utf8(const struct charset *charset, struct arena *arena, struct text *text,
                    struct error *err);
