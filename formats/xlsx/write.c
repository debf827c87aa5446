#include "formats/xlsx/write.h"

#include <math.h>
#include <stdlib.h>
#include <xlsxwriter.h>

#include "base/big.h"
#include "base/buf.h"
#include "base/file.h"
#include "base/number.h"

struct workbook_writer {
    lxw_workbook *book;
    lxw_worksheet *sheet;
    lxw_format *date, *time;
    const struct schema *columns;
    lxw_row_t rows;
    struct buf text;
};

static int check(lxw_error status, struct error *err)
{
    if (status == LXW_ERROR_MEMORY_MALLOC_FAILED)
        return fail_memory(err);
    if (status == LXW_ERROR_MAX_STRING_LENGTH_EXCEEDED)
        return fail(err, E2BIG,
                    "a cell is longer than the 32,767 characters that a sheet's may be");
    return status ? fail(err, EIO, "the workbook cannot be written: %s", lxw_strerror(status)) : 0;
}

/* The library would put a string that looks like its own markup into the sheet as it stands, and a
 * reader takes `_x0041_` for an escape. So the first letter of each is escaped in that way. */
static int write_text(struct workbook_writer *writer, lxw_col_t column, struct text text,
                      struct error *err)
{
    writer->text.len = 0;
    for (size_t at = 0; at < text.len; at++) {
        const char *rest = text.data + at;
        if ((!at && text.len > 2 && memcmp(rest, "<r>", 3) == 0) ||
            (*rest == '_' && text.len - at > 6 && rest[1] == 'x' && rest[6] == '_'))
            buf_printf(&writer->text, "_x%04X_", (unsigned)*rest);
        else
            buf_add_char(&writer->text, *rest);
    }
    const char *string = buf_string(&writer->text);
    return writer->text.failed
               ? fail_memory(err)
               : check(worksheet_write_string(writer->sheet, writer->rows, column, string, NULL),
                       err);
}

/* False if a sheet would change the value: it keeps 15 digits, and no day before March 1900. */
static bool serial_of(struct column_type type, const union typed *value, double *number)
{
    enum { FROM_1900 = 25569, FIRST_TRUE_DAY = 61 };
    if (type.kind == COLUMN_FLOAT)
        return isfinite(*number = value->real);
    if (type.kind == COLUMN_DATE || type.kind == COLUMN_TIME) {
        *number = ((double)value->moment.seconds + value->moment.nanoseconds / 1e9) / DAY_SECONDS +
                  FROM_1900;
        return *number >= FIRST_TRUE_DAY;
    }
    __int128 units = value->units;
    uint32_t scale = type.scale;
    for (; scale && units % 10 == 0; scale--)
        units /= 10;
    *number = (double)units / pow(10, scale);
    return units > -SHORT_POWERS[15] && units < SHORT_POWERS[15];
}

static int write_cell(struct workbook_writer *writer, lxw_col_t column, struct cell cell,
                      struct error *err)
{
    const struct column_type type = writer->columns->fields[column].type;
    union typed value;
    double number;
    if (cell_is_null(cell) || (type.kind != COLUMN_TEXT && !typed_read(type, cell, &value)))
        return 0;
    if (type.kind == COLUMN_BOOLEAN)
        return check(
            worksheet_write_boolean(writer->sheet, writer->rows, column, (int)value.units, NULL),
            err);
    if (type.kind == COLUMN_TEXT || !serial_of(type, &value, &number))
        return write_text(writer, column, cell_text(cell), err);
    lxw_format *format = type.kind == COLUMN_DATE   ? writer->date
                         : type.kind == COLUMN_TIME ? writer->time
                                                    : NULL;
    return check(worksheet_write_number(writer->sheet, writer->rows, column, number, format), err);
}

int workbook_add_row(struct workbook_writer *writer, const struct cell *cells, struct error *err)
{
    int rc = 0;
    for (uint32_t c = 0; !rc && c < writer->columns->count; c++)
        rc = write_cell(writer, (lxw_col_t)c, cells[c], err);
    writer->rows++;
    return rc;
}

static int write_top(struct workbook_writer *writer, bool has_header, struct error *err)
{
    enum { DATE_WIDTH = 11, TIME_WIDTH = 19, JANUARY_2000 = 946684800 };
    const struct schema *columns = writer->columns;
    format_set_num_format(writer->date, "yyyy-mm-dd");
    format_set_num_format(writer->time, "yyyy-mm-dd hh:mm:ss");
    int rc = check(
        workbook_set_properties(writer->book, &(lxw_doc_properties){.created = JANUARY_2000}), err);
    for (lxw_col_t c = 0; !rc && c < columns->count; c++) {
        const enum column_kind kind = columns->fields[c].type.kind;
        if (kind == COLUMN_DATE || kind == COLUMN_TIME) /* or they would show as #### */
            rc = check(worksheet_set_column(writer->sheet, c, c,
                                            kind == COLUMN_DATE ? DATE_WIDTH : TIME_WIDTH, NULL),
                       err);
        if (!rc && has_header)
            rc = write_text(writer, c, text_of(columns->fields[c].name), err);
    }
    writer->rows = has_header;
    return rc;
}

int workbook_begin(int fd, const char *folder, const struct schema *columns, bool has_header,
                   struct workbook_writer **made, struct error *err)
{
    struct workbook_writer *writer = *made = calloc(1, sizeof *writer);
    lxw_workbook_options options = {.constant_memory = true, .tmpdir = (char *)folder};
    if (!writer || !(writer->book = workbook_new_opt(fd_path(fd).string, &options)) ||
        !(writer->sheet = workbook_add_worksheet(writer->book, NULL)) ||
        !(writer->date = workbook_add_format(writer->book)) ||
        !(writer->time = workbook_add_format(writer->book)))
        return fail_memory(err);
    writer->columns = columns;
    return write_top(writer, has_header, err);
}

/* Only closing the workbook closes its nameless files. */
int workbook_end(struct workbook_writer *writer, int rc, struct error *err)
{
    if (!writer)
        return rc;
    if (rc && writer->sheet && writer->sheet->optimize_tmpfile)
        fclose(writer->sheet->optimize_tmpfile);
    if (rc)
        lxw_workbook_free(writer->book);
    else
        rc = check(workbook_close(writer->book), err);
    buf_free(&writer->text);
    free(writer);
    return rc;
}
