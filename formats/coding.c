#include "formats/coding.h"

#include <stdio.h>
#include <strings.h>

#include "base/util.h"
#include "formats/csv/grid.h"

#define BYTES(literal)                                                                             \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }

struct file_signature {
    struct text start;
    const char *meaning;
};

/* UTF-32LE starts as UTF-16LE does, so it comes first. */
static const struct file_signature ORDER_MARKS[] = {
    {BYTES("\xEF\xBB\xBF"), ""},         {BYTES("\xFF\xFE\0\0"), "UTF-32LE"},
    {BYTES("\0\0\xFE\xFF"), "UTF-32BE"}, {BYTES("\xFF\xFE"), "UTF-16LE"},
    {BYTES("\xFE\xFF"), "UTF-16BE"},     {{0}, NULL},
};

static const struct file_signature BINARIES[] = {
    {BYTES("PK\3\4"),
     "a zip archive or a spreadsheet; save it as CSV, or give it the ending .xlsx"},
    {BYTES("\xD0\xCF\x11\xE0"), "an Excel workbook; save it as CSV"},
    {BYTES("\x1F\x8B"), "a gzip archive; give its name the ending .gz"},
    {BYTES("\x28\xB5\x2F\xFD"), "a zstd archive; give its name the ending .zst"},
    {BYTES("PAR1\x15"), "a Parquet file; give its name the ending .parquet"},
    {BYTES("%PDF-"), "a PDF document"},
    {{0}, NULL},
};

static const char *meaning_of(const struct file_signature *known, struct text top)
{
    for (; known->meaning; known++)
        if (top.len >= known->start.len && !memcmp(top.data, known->start.data, known->start.len))
            return known->meaning;
    return NULL;
}

/* With no mark, UTF-16 shows in the zero half of each digit and separator. */
static const char *unmarked_utf16(struct text top)
{
    size_t zeros[2] = {0};
    for (size_t at = 0; at < top.len; at++)
        zeros[at % 2] += top.data[at] == '\0';
    if (zeros[1] > top.len / 8 && zeros[0] <= zeros[1] / 16)
        return "UTF-16LE";
    return zeros[0] > top.len / 8 && zeros[1] <= zeros[0] / 16 ? "UTF-16BE" : NULL;
}

static int binary(const char *kind, struct error *err)
{
    return fail(err, EIO, "the file is binary, not text: %s", kind ? kind : "it holds a NUL byte");
}

static int choose_encoding(struct text top, const char *told, struct coding *coding,
                           struct error *err)
{
    if (meaning_of(BINARIES, top))
        return binary(meaning_of(BINARIES, top), err);
    const char *encoding = meaning_of(ORDER_MARKS, top);
    if (!encoding && told)
        encoding = strcasecmp(told, "utf-8") == 0 || strcasecmp(told, "utf8") == 0 ? "" : told;
    if (!encoding)
        encoding = unmarked_utf16(top);
    if (!encoding && memchr(top.data, '\0', top.len))
        return binary(NULL, err);
    coding->is_guess = !encoding;
    snprintf(coding->encoding, sizeof coding->encoding, "%s", encoding ? encoding : "");
    return 0;
}

int coding_detect(struct input *input, uint64_t size, const char *file,
                  const struct read_settings *read, struct coding *coding, struct error *err)
{
    memset(coding, 0, sizeof *coding);
    if (text_ends_with(text_of(file), ".gz"))
        coding->packing = PACKING_GZIP;
    else if (text_ends_with(text_of(file), ".zst"))
        coding->packing = PACKING_ZSTD;
    char top[1024];
    size_t got = 0;
    int rc = input_begin(input, size, coding, err);
    const bool is_text = read->format != SOURCE_PARQUET && read->format != SOURCE_SHEET &&
                         read->format != SOURCE_XML;
    if (!rc && is_text && !(rc = input_read(input, 0, sizeof top, top, &got, err)))
        rc = choose_encoding((struct text){top, got}, read->encoding, coding, err);
    const char *part = read->sheet ? read->sheet : read->rows;
    coding->format = (uint8_t)read->format;
    coding->is_guess &= read->format == SOURCE_TEXT; /* JSON is UTF-8 unless it shows otherwise */
    snprintf(coding->part, sizeof coding->part, "%s", part && coding->format ? part : "");
    return rc || !(*coding->encoding || coding->format) ? rc
                                                        : input_begin(input, size, coding, err);
}

void coding_guess_again(struct coding *coding)
{
    snprintf(coding->encoding, sizeof coding->encoding, "Windows-1252");
}

void coding_describe(const struct coding *coding, struct buf *words)
{
    static const char *const packings[] = {"", "gzip, ", "zstd, "};
    static const char *const formats[] = {"",          "Parquet, ", "JSON Lines, ",
                                          "a sheet, ", "JSON, ",    "XML, "};
    buf_printf(words, "%s%sencoding %s", packings[coding->packing], formats[coding->format],
               *coding->encoding ? coding->encoding : "UTF-8");
}

/* Windows-1252 text can hold a valid sequence by chance, as in `É”`. But hardly these, or two
 * in a row. */
static bool is_sign_of_utf8(uint32_t point, bool follows_another)
{
    return follows_another || point < 0x100 || (point >= 0x2000 && point < 0x3000);
}

int coding_check(const struct coding *coding, const struct input *input, struct text bytes,
                 bool *has_utf8, uint32_t *line, struct error *err)
{
    bool after_sequence = false, may_skip_rest = !input->charset;
    for (struct text rest = bytes;;) {
        size_t plain = ascii_prefix(rest.data, rest.len);
        rest = (struct text){rest.data + plain, rest.len - plain};
        if (!rest.len)
            return 0;
        uint32_t point = utf8_next(&rest);
        bool is_sequence = point && point < UTF8_STRAY;
        bool is_sign = is_sequence && is_sign_of_utf8(point, after_sequence && !plain);
        after_sequence = is_sequence;
        *has_utf8 |= is_sign;
        if (is_sign && may_skip_rest && is_utf8(rest.data, rest.len))
            return 0;
        may_skip_rest &= !is_sign;
        if (point && (input->charset ? !(is_sign && coding->is_guess) : is_sequence))
            continue;
        *line = count_line_ends(bytes.data, bytes.len - rest.len);
        if (!point)
            return binary(NULL, err);
        if (input->charset)
            return fail(err, EIO,
                        "the file mixes UTF-8 with another encoding; mend it, or set `read: "
                        "{encoding: NAME}`");
        return fail(err, coding->is_guess ? WRONG_GUESS : EIO,
                    "the file has bytes that are not of the encoding UTF-8");
    }
}
