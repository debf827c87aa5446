#include "formats/xlsx/cells.h"

#include <stdlib.h>

#include "base/budget.h"
#include "base/util.h"

void string_open_element(struct xml_parser *parser, const char *name, bool *is_phonetic)
{
    *is_phonetic |= strcmp(name, "rPh") == 0;
    parser->keeps_text = !*is_phonetic && strcmp(name, "t") == 0;
}

void string_close_element(struct xml_parser *parser, const char *name, bool *is_phonetic)
{
    *is_phonetic &= strcmp(name, "rPh") != 0;
    parser->keeps_text = false;
}

static bool may_hold(struct overflowing *bytes, const struct input *file, size_t more)
{
    enum { STEP = 256 << 10 };
    const uint64_t step = MAX(more, STEP);
    struct budget *budget = file->overflow.memory;
    if (bytes->rest || bytes->size + more <= bytes->charged)
        return !bytes->rest;
    if (bytes->charged + step > MAX(file->memory / 4, STEP) ||
        (budget && !budget_take(budget, step)))
        return false;
    bytes->charged += step;
    return true;
}

static int overflowing_add(struct overflowing *bytes, const struct input *file, const void *more,
                           size_t len, struct error *err)
{
    const struct overflow *overflow = &file->overflow;
    const bool is_held = may_hold(bytes, file, len);
    bytes->size += len;
    if (is_held) {
        buf_add(&bytes->held, more, len);
        return buf_check(&bytes->held, err);
    }
    return overflow->files ? overflow->files->append(overflow->disk, &bytes->rest, more, len, err)
                           : fail(err, E2BIG, "the workbook's strings are too large for --memory");
}

/* What was added in one call is in one place. */
static int overflowing_read(const struct overflowing *bytes, const struct input *file,
                            uint64_t offset, void *out, size_t len, struct error *err)
{
    if (len && offset >= bytes->held.len)
        return file->overflow.files->read(bytes->rest, offset - bytes->held.len, out, len, err);
    if (len)
        memcpy(out, bytes->held.data + offset, len);
    return 0;
}

static void overflowing_free(struct overflowing *bytes, const struct input *file)
{
    if (bytes->rest)
        file->overflow.files->close(bytes->rest);
    buf_free(&bytes->held);
}

static struct shared_strings *strings_of(struct xml_parser *parser)
{
    return CONTAINER_OF(parser, struct shared_strings, part.parser);
}

static void open_in_strings(struct xml_parser *parser, const char *name, const char **attributes)
{
    (void)attributes;
    string_open_element(parser, xml_local_name(name), &strings_of(parser)->is_phonetic);
}

static void close_in_strings(struct xml_parser *parser, const char *name)
{
    struct shared_strings *strings = strings_of(parser);
    const struct input *file = strings->book->file;
    string_close_element(parser, name = xml_local_name(name), &strings->is_phonetic);
    if (strcmp(name, "si") != 0)
        return;
    const uint64_t range[] = {strings->text.size, parser->text.len};
    if (overflowing_add(&strings->text, file, parser->text.data, parser->text.len,
                        &parser->failure) ||
        overflowing_add(&strings->ends, file, range, sizeof range, &parser->failure))
        xml_stop(parser);
    parser->text.len = 0;
}

int strings_get(struct shared_strings *strings, struct book *book, uint64_t number,
                struct text *text, struct error *err)
{
    uint64_t range[2];
    int rc = 0;
    if (!strings->book && book->strings_part) {
        strings->book = book;
        strings->part.parser =
            (struct xml_parser){.open = open_in_strings, .close = close_in_strings};
        rc = part_open(&strings->part, book, book->strings_part, err);
    }
    while (!rc && number >= strings->ends.size / sizeof range)
        rc = strings->book && !strings->part.has_ended
                 ? part_step(&strings->part, book, err)
                 : fail(err, EIO,
                        "the workbook is damaged: a cell refers to a string that it lacks");
    if (rc || (rc = overflowing_read(&strings->ends, book->file, number * sizeof range, range,
                                     sizeof range, err)))
        return rc;
    char *room = buf_reserve(&strings->found, range[1] + 1);
    *text = (struct text){room, range[1]};
    return room ? overflowing_read(&strings->text, book->file, range[0], room, range[1], err)
                : fail_memory(err);
}

static uint64_t charge_of(const struct shared_strings *strings)
{
    return strings->text.charged + strings->ends.charged;
}

static void end_charge(struct shared_strings *strings)
{
    if (strings->book && !strings->is_set_aside && strings->book->file->overflow.memory)
        budget_give(strings->book->file->overflow.memory, charge_of(strings));
    strings->is_set_aside = true;
}

void strings_close(struct shared_strings *strings)
{
    end_charge(strings);
    part_close(&strings->part);
    buf_free(&strings->found);
    if (strings->book) {
        overflowing_free(&strings->text, strings->book->file);
        overflowing_free(&strings->ends, strings->book->file);
    }
    *strings = (struct shared_strings){0};
}

uint64_t strings_set_aside(struct shared_strings *strings, uint64_t most)
{
    const uint64_t size = charge_of(strings) + strings->part.parser.text.capacity;
    if (size > most || strings->text.rest || strings->ends.rest) {
        strings_close(strings);
        return 0;
    }
    buf_free(&strings->found);
    end_charge(strings);
    return size;
}

void strings_resume(struct shared_strings *strings)
{
    struct budget *budget = strings->book ? strings->book->file->overflow.memory : NULL;
    if (budget && !budget_take(budget, charge_of(strings)))
        strings_close(strings);
    strings->is_set_aside = false;
}

/* By the letters outside its quotes and brackets. An `m` beside neither hours nor seconds is a
 * month.
 */
static enum number_look look_of_code(const char *code)
{
    bool has_date = false, has_time = false, has_m = false;
    for (const char *at = code; *at && *at != ';'; at++) {
        const char letter = (char)(*at | 0x20), *end = NULL;
        if (*at == '"' || (*at == '[' && !strchr("hms", at[1] | 0x20)))
            end = strchr(at + 1, *at == '"' ? '"' : ']');
        else if (strchr("\\_*", *at) && at[1])
            end = at + 1;
        else if (strncasecmp(at, "[Magenta]", 9) == 0)
            end = at + 8;
        has_date |= !end && (letter == 'y' || letter == 'd');
        has_time |= !end && (letter == 'h' || letter == 's');
        has_m |= !end && letter == 'm';
        at = end ? end : at;
    }
    if (has_time)
        return has_date ? SHOWS_DATE_AND_TIME : SHOWS_CLOCK;
    return has_date || has_m ? SHOWS_DATE : SHOWS_NUMBER;
}

enum { FORMAT_NUMBERS = 1 << 16 };

struct styles {
    struct book_part part;
    struct buf *looks;
    bool is_in_cell_styles;
    uint8_t of_format[FORMAT_NUMBERS];
};

/* The formats that no workbook spells out. Those from 27 on are East Asia's. */
static void set_builtin_looks(uint8_t *of_format)
{
    static const struct {
        uint8_t first, last, look;
    } BUILTIN[] = {{14, 17, SHOWS_DATE}, {18, 21, SHOWS_CLOCK}, {22, 22, SHOWS_DATE_AND_TIME},
                   {27, 36, SHOWS_DATE}, {32, 35, SHOWS_CLOCK}, {45, 47, SHOWS_CLOCK},
                   {50, 58, SHOWS_DATE}};
    for (size_t i = 0; i < COUNT_OF(BUILTIN); i++)
        memset(of_format + BUILTIN[i].first, BUILTIN[i].look,
               BUILTIN[i].last + 1U - BUILTIN[i].first);
}

static void open_in_styles(struct xml_parser *parser, const char *name, const char **attributes)
{
    enum { MOST_STYLES = 1 << 20 };
    struct styles *styles = CONTAINER_OF(parser, struct styles, part.parser);
    uint8_t *look =
        &styles
             ->of_format[strtoul(xml_attribute(attributes, "numFmtId"), NULL, 10) % FORMAT_NUMBERS];
    name = xml_local_name(name);
    if (parser->depth == 1)
        styles->is_in_cell_styles = strcmp(name, "cellXfs") == 0;
    else if (parser->depth == 2 && strcmp(name, "numFmt") == 0)
        *look = look_of_code(xml_attribute(attributes, "formatCode"));
    else if (parser->depth == 2 && styles->is_in_cell_styles && styles->looks->len < MOST_STYLES)
        buf_add(styles->looks, look, 1);
}

static void close_in_styles(struct xml_parser *parser, const char *name)
{
    (void)parser, (void)name;
}

int styles_read(struct book *book, struct buf *looks, struct error *err)
{
    if (!book->styles_part)
        return 0;
    struct styles *styles = calloc(1, sizeof *styles);
    if (!styles)
        return fail_memory(err);
    styles->part.parser = (struct xml_parser){.open = open_in_styles, .close = close_in_styles};
    styles->looks = looks;
    set_builtin_looks(styles->of_format);
    int rc = part_read(&styles->part, book, book->styles_part, err);
    free(styles);
    return rc ? rc : buf_check(looks, err);
}
