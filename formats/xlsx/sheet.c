/* A sheet as CSV, with a line for each of its rows, so that titles and headers are found as in any
 * saved table. */
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/limits.h"
#include "base/moment.h"
#include "base/util.h"
#include "formats/converter.h"
#include "formats/xlsx/shelf.h"

/* A sheet's stated range takes in cells that only have a style, so it is believed only so far. */
enum { SHEET_ROWS = 1 << 20, MOST_STATED_COLUMNS = 256 };

struct sheet_reader {
    struct converter converter;
    const char *name;
    struct lent_book *lent; /* only until the sheet has ended */
    struct book_part part;
    struct buf value, row;
    struct buf *out;
    uint64_t rows;            /* that have been written */
    uint32_t width;           /* that rows are padded to */
    uint32_t column, written; /* of the cell, from 1; and the last that had a value */
    char type;                /* the first letter of the cell's, but `S` for `str` */
    enum number_look look;
    bool is_phonetic;
    struct error failure;
};

static struct sheet_reader *reader_of(struct xml_parser *parser)
{
    return CONTAINER_OF(parser, struct sheet_reader, part.parser);
}

/* Of `AB12`, from 1; 0 if it has no letter. */
static uint32_t column_of(const char *reference)
{
    uint32_t column = 0;
    for (; ascii_letter(*reference) && column <= MAX_COLUMNS; reference++)
        column = column * 26 + (uint32_t)(*reference | 0x20) - 'a' + 1;
    return column;
}

static void open_row(struct sheet_reader *reader, const char **attributes)
{
    const uint64_t number = strtoull(xml_attribute(attributes, "r"), NULL, 10);
    for (; reader->rows + 1 < MIN(number, SHEET_ROWS); reader->rows++)
        buf_add_char(reader->out, '\n');
    reader->column = reader->written = reader->row.len = 0;
}

static void open_cell(struct sheet_reader *reader, const char **attributes)
{
    const uint32_t column = column_of(xml_attribute(attributes, "r"));
    const uint64_t style = strtoull(xml_attribute(attributes, "s"), NULL, 10);
    const char *type = xml_attribute(attributes, "t");
    if ((column && column <= reader->column) || MAX(column, reader->column + 1) > MAX_COLUMNS)
        xml_fail(&reader->part.parser, EIO, "the workbook is damaged: a cell is out of its place");
    reader->column = MAX(column, reader->column + 1);
    reader->type = (char)(strcmp(type, "str") == 0 ? 'S' : *type ? *type : 'n');
    const struct buf *looks = &reader->lent->looks;
    reader->look = style < looks->len ? (enum number_look)looks->data[style] : SHOWS_NUMBER;
    reader->part.parser.text.len = 0;
}

static void open_element(struct xml_parser *parser, const char *name, const char **attributes)
{
    struct sheet_reader *reader = reader_of(parser);
    name = xml_local_name(name);
    if (strcmp(name, "c") == 0) {
        open_cell(reader, attributes);
    } else if (strcmp(name, "v") == 0) {
        parser->keeps_text = reader->type != 'i';
    } else if (strcmp(name, "row") == 0) {
        open_row(reader, attributes);
    } else if (strcmp(name, "dimension") == 0) {
        const char *last = strchr(xml_attribute(attributes, "ref"), ':');
        reader->width = last ? MIN(column_of(last + 1), MOST_STATED_COLUMNS) : 0;
    } else {
        string_open_element(parser, name, &reader->is_phonetic);
    }
}

/* `_x000D_` stands for a character that XML cannot hold. */
static void add_unescaped(struct buf *out, struct text text)
{
    for (const char *at; (at = memmem(text.data, text.len, "_x", 2));) {
        char digits[5] = "", letter[4];
        buf_add(out, text.data, (size_t)(at - text.data));
        cursor_skip(&text, (size_t)(at - text.data));
        if (cursor_peek(text, 6) == '_')
            memcpy(digits, at + 2, 4);
        const bool is_escape = strspn(digits, "0123456789abcdefABCDEF") == 4;
        if (is_escape)
            buf_add(out, letter, utf8_put(letter, (uint32_t)strtoul(digits, NULL, 16)));
        else
            buf_add_char(out, '_');
        cursor_skip(&text, is_escape ? 7 : 1);
    }
    buf_add(out, text.data, text.len);
}

/* Days count from the end of 1899, with a 29 February 1900 that never was. */
static void add_serial(const struct sheet_reader *reader, double serial, struct buf *out)
{
    enum { FROM_1900 = 25569, FROM_1904 = 24107, FALSE_LEAP_DAY = 60, DAY_MILLISECONDS = 86400000 };
    const int64_t all = llround(serial * DAY_MILLISECONDS), days = all / DAY_MILLISECONDS;
    const int64_t within = all % DAY_MILLISECONDS * MILLISECOND;
    const bool from_1904 = reader->lent->book.counts_from_1904;
    if (days < (reader->look == SHOWS_CLOCK ? 10000 : !from_1904)) {
        converted_add_clock(out, all * MILLISECOND);
        return;
    }
    converted_add_time(out,
                       from_1904 ? days - FROM_1904 : days - FROM_1900 + (days < FALSE_LEAP_DAY),
                       within, reader->look == SHOWS_DATE && !within);
}

/* Excel saves 1.1 as 1.1000000000000001. */
static void add_number(const struct sheet_reader *reader, const char *text, struct buf *out)
{
    enum { LAST_SERIAL = 2958465 };
    char *end;
    const double number = strtod(text, &end);
    if (*end || !*text || (reader->look == SHOWS_NUMBER && !strpbrk(text, ".eE"))) {
        buf_add_string(out, text);
    } else if (reader->look != SHOWS_NUMBER && number >= 0 && number < LAST_SERIAL + 1) {
        add_serial(reader, number, out);
    } else {
        converted_add_real(out, number, false);
        out->len -= text_ends_with((struct text){out->data, out->len}, ".0") ? 2 : 0;
    }
}

static int read_value(struct sheet_reader *reader, struct buf *value, struct error *err)
{
    struct buf *saved = &reader->part.parser.text;
    struct text text = text_of(buf_string(saved));
    int rc = 0;
    value->len = 0;
    if (reader->type == 's' && text.len)
        rc = strings_get(&reader->lent->strings, &reader->lent->book, strtoull(text.data, NULL, 10),
                         &text, err);
    if (reader->type == 'n')
        add_number(reader, text.data, value);
    else if (reader->type == 'b' && text.len)
        buf_add_string(value, *text.data == '0' || *text.data == 'f' ? "false" : "true");
    else if (!rc)
        add_unescaped(value, text);
    return rc ? rc : buf_check(value, err);
}

static void add_commas(struct sheet_reader *reader, uint32_t up_to)
{
    for (reader->written = MAX(reader->written, 1); reader->written < up_to; reader->written++)
        buf_add_char(&reader->row, ',');
}

static void close_cell(struct sheet_reader *reader)
{
    struct xml_parser *parser = &reader->part.parser;
    if (read_value(reader, &reader->value, &parser->failure)) {
        xml_stop(parser);
    } else if (reader->value.len) {
        add_commas(reader, reader->column);
        converted_add_cell(&reader->row, (struct text){reader->value.data, reader->value.len});
    }
    if (reader->row.len > MAX_ROW_BYTES)
        xml_fail(parser, E2BIG, "a row is longer than %d MiB", MAX_ROW_BYTES >> 20);
}

static void close_row(struct sheet_reader *reader)
{
    reader->width = MAX(reader->width, reader->written);
    if (reader->written)
        add_commas(reader, reader->width);
    buf_add_char(&reader->row, '\n');
    buf_add(reader->out, reader->row.data, reader->row.len);
    reader->out->failed |= reader->row.failed;
    reader->row.len = reader->written = 0;
    reader->rows++;
}

static void close_element(struct xml_parser *parser, const char *name)
{
    struct sheet_reader *reader = reader_of(parser);
    string_close_element(parser, name = xml_local_name(name), &reader->is_phonetic);
    if (strcmp(name, "c") == 0)
        close_cell(reader);
    else if (strcmp(name, "row") == 0)
        close_row(reader);
}

static int begin(struct sheet_reader *reader, const struct input *source, struct error *err)
{
    int rc = shelf_borrow(source, &reader->lent, err);
    struct lent_book *lent = reader->lent;
    if (rc || (!lent->has_looks && (rc = styles_read(&lent->book, &lent->looks, err))))
        return rc;
    lent->has_looks = true;
    const struct book_sheet *sheet = book_find(&lent->book, reader->name);
    return sheet ? part_open(&reader->part, &lent->book, sheet->part, err)
                 : fail(err, EIO, "the workbook has no such sheet");
}

static void give_back(struct sheet_reader *reader)
{
    part_close(&reader->part);
    shelf_give_back(reader->lent, reader->failure.code != 0);
    reader->lent = NULL;
}

static int convert(struct converter *converter, const struct input *source, struct buf *text,
                   struct error *err)
{
    struct sheet_reader *reader = CONTAINER_OF(converter, struct sheet_reader, converter);
    struct error *failure = &reader->failure;
    reader->out = text;
    int rc = failure->code;
    if (!rc && !reader->lent && !reader->part.has_ended)
        rc = begin(reader, source, failure);
    for (size_t before = text->len;
         !rc && !reader->part.has_ended && text->len == before && !text->failed;)
        rc = part_step(&reader->part, &reader->lent->book, failure);
    if (rc || reader->part.has_ended)
        give_back(reader);
    return rc ? (*err = *failure).code : 0;
}

static void close_reader(struct converter *converter)
{
    struct sheet_reader *reader = CONTAINER_OF(converter, struct sheet_reader, converter);
    give_back(reader);
    buf_free(&reader->value);
    buf_free(&reader->row);
    free(reader);
}

struct converter *sheet_converter(const char *part)
{
    struct sheet_reader *reader = malloc(sizeof *reader);
    if (reader)
        *reader =
            (struct sheet_reader){{convert, close_reader},
                                  part,
                                  .part.parser = {.open = open_element, .close = close_element}};
    return reader ? &reader->converter : NULL;
}
