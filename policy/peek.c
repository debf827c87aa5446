#include "policy/peek.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include "formats/coding.h"
#include "formats/csv/cutter.h"
#include "formats/json/lines.h"
#include "formats/xlsx/shelf.h"
#include "policy/own_files.h"
#include "policy/site_state.h"

enum { TOP_BYTES = 4096, UNPACKING_MEMORY = 160 << 20, VERDICT_MASK = 3 };

struct peek {
    const struct table_entry *table;
    struct metrics metrics;
    struct input input;
    struct coding coding;
};

static int peek_open(struct peek *peek, const struct reader *reader,
                     const struct table_entry *table, struct error *err)
{
    int fd = root_open_at(&reader->site->root, table->file, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    *peek = (struct peek){
        .table = table, .input = {.fd = fd, .metrics = &peek->metrics, .memory = UNPACKING_MEMORY}};
    if (fd >= 0)
        return coding_detect(&peek->input, table->stamp.size, table->file, &table->spec.read,
                             &peek->coding, err);
    bool is_passing = errno != EACCES && !catalog_is_absence();
    int code = catalog_fault(table->path, err);
    return code == EIO && is_passing ? (err->code = SOURCE_UNREADABLE) : code;
}

static void peek_close(struct peek *peek)
{
    input_end(&peek->input);
    if (peek->input.fd >= 0)
        close(peek->input.fd);
}

static bool refutes_utf8(const struct peek *peek, const struct layout *layout)
{
    struct error ignored;
    for (uint32_t field = 0; field < layout->form.dialect.fields; field++)
        if (coding_check(&peek->coding, &peek->input, text_of(layout->headings[field]),
                         &(bool){false}, &(uint32_t){0}, &ignored) == WRONG_GUESS)
            return true;
    return false;
}

static int detect(struct peek *peek, struct arena *arena, struct layout *layout, struct error *err)
{
    const struct table_entry *table = peek->table;
    int code = layout_detect(&peek->input, table->path, &table->spec, &(struct lessons){0}, NULL,
                             arena, layout, err);
    if (code || !refutes_utf8(peek, layout))
        return code;
    coding_guess_again(&peek->coding);
    code = input_begin(&peek->input, table->stamp.size, &peek->coding, err);
    return code ? code
                : layout_detect(&peek->input, table->path, &table->spec, &(struct lessons){0}, NULL,
                                arena, layout, err);
}

int peek_layout(const struct reader *reader, const struct table_entry *table, struct arena *arena,
                struct layout *layout, struct error *err)
{
    struct peek peek;
    int code = peek_open(&peek, reader, table, err);
    if (!code)
        code = detect(&peek, arena, layout, err);
    peek_close(&peek);
    return input_errno(code, err);
}

static int split_top(struct peek *peek, struct arena *arena, const struct layout *layout,
                     struct grid *grid, struct error *err)
{
    const struct form *form = &layout->form;
    struct cutter cutter = {&peek->input, form->is_keyed ? &LINES_DIALECT : &form->dialect,
                            form->rows_start, .most_lines = form->is_keyed ? 200 : 0};
    struct piece piece;
    struct json_keys keys;
    struct json_block json = {&keys, .skips_malformed = true};
    int code = cutter_next(&cutter, arena, &piece, err);
    if (code || (code = input_to_utf8(&peek->input, arena, &piece.bytes, err)) ||
        (form->is_keyed && ((code = json_keys_open(&keys, arena, layout, err)) ||
                            (code = json_convert(&json, piece.bytes, arena, err)))))
        return code;
    const struct text text = form->is_keyed ? json.csv : piece.bytes;
    return grid_split(grid, arena, text.data, text.len, &form->dialect, 0, &(uint32_t){0}, err);
}

int peek_rows(const struct reader *reader, const struct table_entry *table, struct arena *arena,
              struct layout *layout, struct grid *grid, struct error *err)
{
    struct peek peek;
    int code = peek_open(&peek, reader, table, err);
    *grid = (struct grid){0};
    if (!code && !(code = detect(&peek, arena, layout, err)) && layout->form.dialect.fields)
        code = split_top(&peek, arena, layout, grid, err);
    peek_close(&peek);
    return input_errno(code, err);
}

static int copy_sheets(const struct book *book, const char *only, struct arena *arena,
                       struct column_names *sheets, struct error *err)
{
    const struct book_sheet *first = only ? book_find(book, only) : book->sheets;
    const size_t count = only ? first != NULL : book->sheet_count;
    if (!(sheets->items = ARENA_NEW(arena, const char *, count)))
        return fail_memory(err);
    for (size_t i = 0; i < count; i++)
        if (!first[i].is_hidden &&
            !(sheets->items[sheets->count++] = arena_string(arena, first[i].name)))
            return fail_memory(err);
    return 0;
}

int peek_sheets(const struct reader *reader, const char *file, uint64_t size, const char *only,
                struct arena *arena, struct column_names *sheets, bool *is_damaged,
                struct error *err)
{
    struct metrics uncounted = {0};
    const struct input input = {
        root_open_at(&reader->site->root, file, O_RDONLY | O_NONBLOCK | O_NOCTTY), &uncounted,
        .size = size};
    if (input.fd < 0)
        return catalog_fault(file, err);
    struct lent_book *lent;
    int code = shelf_borrow(&input, &lent, err);
    *is_damaged = code && code != ENOMEM && code != SOURCE_CHANGED && code != SOURCE_UNREADABLE;
    *sheets = (struct column_names){0};
    if (!code)
        code = copy_sheets(&lent->book, only, arena, sheets, err);
    shelf_give_back(lent, false);
    close(input.fd);
    return input_errno(code, err);
}

/* Most often this settles it, and spares a listing the detection of each file's layout. */
static bool starts_with_public_name(const struct table_spec *spec, const char *top)
{
    for (const char *at = top;; at++) {
        size_t len = strcspn(at, ",;\t|\"\r\n");
        for (size_t i = 0; len && i < spec->list_count; i++)
            if (column_set_names(&spec->lists[i], (struct text){at, len}))
                return true;
        if (strchr("\r\n", *(at += len)))
            return false;
    }
}

static int judge_columns(struct peek *peek, struct arena *arena, enum peek_verdict *verdict,
                         struct error *err)
{
    struct layout layout;
    struct schema columns;
    int code = detect(peek, arena, &layout, err);
    if (code || (code = headings_columns(layout_headings(&layout), arena, &columns, err)))
        return code;
    for (uint32_t i = 0; i < columns.count; i++)
        if (spec_is_public(&peek->table->spec, text_of(columns.fields[i].name)))
            return 0;
    if (layout.form.dialect.fields) /* an empty file may yet get its header */
        *verdict = PEEK_NO_COLUMNS;
    return 0;
}

static int judge(const struct policy *policy, struct peek *peek, struct arena *arena,
                 enum peek_verdict *verdict, struct error *err)
{
    const struct table_spec *spec = &peek->table->spec;
    char top[TOP_BYTES + 1];
    size_t len;
    int code = input_read(&peek->input, 0, TOP_BYTES, top, &len, err);
    if (code)
        return code;
    top[len] = '\0';
    if (own_files_recognise(policy, top)) {
        *verdict = PEEK_OWN_COPY;
        return 0;
    }
    /* A table has those in `columns`, or else is EIO. JSON's keys may lie in hidden rows. */
    bool has_columns = peek->table->is_raw || format_is_keyed(spec->read.format) ||
                       !spec->list_count || spec->column_count ||
                       (spec->read.header != HEADER_ABSENT && starts_with_public_name(spec, top));
    return has_columns ? 0 : judge_columns(peek, arena, verdict, err);
}

static uint64_t key_of(const struct table_entry *table)
{
    uint64_t key = XXH3_64bits(&table->stamp, sizeof table->stamp);
    key = XXH3_64bits_withSeed(&table->settings, sizeof table->settings, key);
    return XXH3_64bits_withSeed(table->path, strlen(table->path), key);
}

int peek_judge(const struct reader *reader, const struct table_entry *table,
               enum peek_verdict *verdict, struct error *err)
{
    uint64_t key = key_of(table);
    _Atomic uint64_t *slot = &reader->policy->peeks[key % REMEMBERED_PEEKS];
    uint64_t remembered = *slot;
    if ((remembered ^ key) <= VERDICT_MASK && (*verdict = remembered & VERDICT_MASK))
        return 0;
    struct peek peek;
    struct arena arena = {0};
    *verdict = PEEK_SERVED;
    int code = peek_open(&peek, reader, table, err);
    if (!code)
        code = judge(reader->policy, &peek, &arena, verdict, err);
    peek_close(&peek);
    arena_free(&arena);
    if (code == ENOMEM || code == SOURCE_UNREADABLE)
        return input_errno(code, err);
    if (peek.input.fd >= 0 && code != SOURCE_CHANGED)
        *slot = (key & ~(uint64_t)VERDICT_MASK) | *verdict;
    return 0;
}
