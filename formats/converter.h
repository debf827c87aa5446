/* A converter makes text of a file that cannot be cut into blocks of rows as it lies: CSV of
 * Parquet and of a sheet, and JSON Lines of a JSON or XML document. It goes from front to back,
 * like an unpacker, and all that is above formats/input.h sees only the text. */
#pragma once

#include "base/buf.h"
#include "formats/input.h"

struct converter {
    /* Appends some more; none means the end. `source` is the file, unpacked. */
    int (*convert)(struct converter *converter, const struct input *source, struct buf *text,
                   struct error *err);
    void (*close)(struct converter *converter);
};

enum { CONVERTED_STEP = 64 << 10 };

/* These read nothing yet, and give NULL if memory is out. `part` must outlive the converter. It
 * says where a document's rows are, or which sheet to read. */
struct converter *parquet_converter(const char *part);
struct converter *sheet_converter(const char *part);
struct converter *json_converter(const char *part);
struct converter *xml_converter(const char *part);

/* Appends a cell of CSV. NUL, and a byte that is not UTF-8, become `\xNN`. */
void converted_add_cell(struct buf *csv, struct text cell);
/* Appends the same text as it stands, with no quotes. */
void converted_add_text(struct buf *out, struct text text);
/* Appends the shortest text that reads back as this float or double: `1.0`, `1e+20`, `nan`. */
void converted_add_real(struct buf *out, double real, bool is_single);
/* Appends a date, with a time of day unless `is_date`, as ISO has them. */
void converted_add_time(struct buf *out, int64_t days, int64_t nanoseconds, bool is_date);
void converted_add_clock(struct buf *out, int64_t nanoseconds);

/* A parser is fed a piece at a time, and keeps whatever token is not whole. E2BIG once it has had
 * too much since it last made anything of it. */
static inline int converter_check_token(uint64_t fed, struct error *err)
{
    enum { LONGEST_VALUE = 16 << 20 };
    return fed > LONGEST_VALUE ? fail(err, E2BIG, "a value is longer than 16 MiB") : 0;
}
