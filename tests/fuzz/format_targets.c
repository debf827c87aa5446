/* The readers of formats other than CSV. Each must give text or a plain refusal, and give back its
 * memory. */
#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/util.h"
#include "formats/converter.h"
#include "formats/json/lines.h"
#include "tests/fuzz/targets.h"
#include "tests/support/workbook.h"

/* A small file may rightly hold far more. */
enum { ENOUGH_TEXT = 256 << 10 };

static void check_refusal(int rc, const struct error *err)
{
    assert(rc == 0 || ((rc == EIO || rc == E2BIG) && *err->message));
}

/* What was converted before any fault. */
static struct text convert(struct converter *converter, struct text file, struct arena *arena)
{
    struct budget memory = {.limit = 16 << 20};
    struct input input = {memfd_create("fuzz", MFD_CLOEXEC), &(struct metrics){0}, memory.limit,
                          .overflow.memory = &memory};
    struct buf out = {0};
    struct error err;
    int rc = write(input.fd, file.data, file.len) != (ssize_t)file.len ||
             input_begin(&input, file.len, &(struct coding){0}, &err);
    assert(rc == 0);
    for (size_t had = SIZE_MAX; !rc && out.len != had && out.len < ENOUGH_TEXT;) {
        had = out.len;
        rc = converter->convert(converter, &input, &out, &err);
    }
    check_refusal(rc, &err);
    converter->close(converter);
    input_end(&input);
    close(input.fd);
    assert(memory.used == 0);
    struct text text = {arena_copy(arena, buf_string(&out), out.len), out.len};
    buf_free(&out);
    return text;
}

static size_t count_rows(struct text csv, uint32_t fields)
{
    size_t rows = 0, commas = 0;
    bool is_quoted = false;
    for (const char *at = csv.data; at < csv.data + csv.len; at++) {
        is_quoted ^= *at == '"';
        commas += !is_quoted && *at == ',';
        if (!is_quoted && *at == '\n')
            assert(commas == ++rows * (fields - 1));
    }
    assert(!is_quoted);
    return rows;
}

/* Once its keys are learnt none is new, and each row has a cell for each. */
static void read_lines(struct text lines, struct arena *arena)
{
    struct json_keys keys = {.arena = arena};
    struct row_keys row_keys;
    struct json_block learning = {&keys, &keys, .skips_malformed = true},
                      reading = {&keys, .skips_malformed = true, .row_keys = &row_keys};
    struct error err;
    int rc = json_convert(&learning, lines, arena, &err);
    if (!rc)
        rc = json_convert(&reading, lines, arena, &err);
    check_refusal(rc, &err);
    assert(!reading.has_new_key);
    const size_t rows = rc ? 0 : count_rows(reading.csv, keys.count);
    for (size_t row = 0; row < rows; row++)
        assert(row_keys.starts[row] < row_keys.starts[row + 1]);
}

void fuzz_json_lines(struct text input)
{
    struct arena arena = {0};
    if (is_utf8(input.data, input.len))
        read_lines((struct text){arena_copy(&arena, input.data, input.len), input.len}, &arena);
    arena_free(&arena);
}

/* The first byte chooses where the rows are. */
static void fuzz_document(struct converter *(*open)(const char *part), struct text input)
{
    static const char *const PATHS[] = {"", "/a", "/a/b", "/"};
    struct arena arena = {0};
    if (input.len)
        fuzz_json_lines(convert(open(PATHS[(uint8_t)*input.data % COUNT_OF(PATHS)]),
                                (struct text){input.data + 1, input.len - 1}, &arena));
    arena_free(&arena);
}

void fuzz_json_document(struct text input)
{
    fuzz_document(json_converter, input);
}

void fuzz_xml(struct text input)
{
    fuzz_document(xml_converter, input);
}

void fuzz_parquet(struct text input)
{
    struct arena arena = {0};
    const struct text csv = convert(parquet_converter(""), input, &arena);
    assert(is_utf8(csv.data, csv.len) && !memchr(csv.data, '\0', csv.len));
    arena_free(&arena);
}

/* An archive as it stands; or, since checksums would stop most changes, its parts, a line each. */
void fuzz_sheet(struct text input)
{
    struct arena arena = {0};
    struct workbook_parts parts = {0};
    const char **const lines[] = {&parts.sheet, &parts.strings, &parts.styles, &parts.book};
    char *rest = arena_copy(&arena, input.data, input.len);
    if (strncmp(rest, "PK", 2) != 0) {
        for (size_t i = 0; i < COUNT_OF(lines); i++)
            *lines[i] = strsep(&rest, "\n");
        input = workbook_make(&arena, parts);
    }
    const struct text csv = convert(sheet_converter("S"), input, &arena);
    assert(is_utf8(csv.data, csv.len) && !memchr(csv.data, '\0', csv.len));
    arena_free(&arena);
}
