/* The scanner against libcsv, on seeded random input, with each kernel that the processor has. */
#include <criterion/criterion.h>
#include <xxhash.h>

#include "base/buf.h"
#include "base/util.h"
#include "tests/support/scanner_model.h"

static unsigned below(unsigned *seed, unsigned limit)
{
    return ((unsigned)rand_r(seed) >> 8) % limit;
}

static char random_byte(unsigned *seed, char separator, unsigned kinds)
{
    const char bytes[] = {'a', '\xe9', ' ', ',', separator, '\n', '\r', '"', '\t'};
    return bytes[below(seed, kinds)];
}

struct style {
    unsigned quoted_in_4, kinds, longest;
};

static void add_cell(struct buf *out, unsigned *seed, struct style style, char separator,
                     bool solid)
{
    char bytes[128] = "x";
    struct text cell = {bytes, solid + below(seed, style.longest)};
    bool special = below(seed, 3) == 0;
    for (size_t at = solid; at < cell.len; at++)
        bytes[at] = random_byte(seed, separator, special ? style.kinds : 1);
    bool quoted = must_quote(cell, separator) || below(seed, 4) < style.quoted_in_4;
    buf_add(out, "\"", quoted);
    for (size_t at = 0; at < cell.len; at++) {
        buf_add(out, "\"", bytes[at] == '"');
        buf_add_char(out, bytes[at]);
    }
    buf_add(out, "\"", quoted);
}

/* With `solid`, no row is blank. */
static struct buf random_table(unsigned *seed, struct csv_dialect *dialect, bool solid)
{
    static const char *const ENDS[] = {"\n", "\r\n", "\r"};
    static const unsigned LONGEST[] = {1, 2, 5, 12, 70};
    *dialect = (struct csv_dialect){0};
    dialect->separator = ",,,;\t| \0\xfe"[below(seed, 9)];
    dialect->is_quoting_told = true;
    dialect->keep_quoted_empty = below(seed, 2);
    dialect->fields = 1 + below(seed, 5);
    struct style style = {.quoted_in_4 = 2 * below(seed, 3)};
    style.kinds = 1 + below(seed, 9);
    style.longest = LONGEST[below(seed, COUNT_OF(LONGEST))];
    unsigned ending = below(seed, 4);
    struct buf out = {0};
    for (size_t size = 1 + below(seed, 260); out.len < size;) {
        unsigned solid_field = below(seed, dialect->fields);
        for (unsigned field = 0; field < dialect->fields; field++) {
            buf_add(&out, &dialect->separator, field > 0);
            add_cell(&out, seed, style, dialect->separator, solid && field == solid_field);
        }
        buf_add_string(&out, ENDS[ending < 3 ? ending : below(seed, 3)]);
    }
    return out;
}

Test(scanner, strict_tables_are_regular_and_agree_with_libcsv)
{
    uint32_t seen = 0;
    for (unsigned round = 0, seed = 1; round < 1500; round++) {
        struct csv_dialect dialect;
        struct buf table = random_table(&seed, &dialect, true);
        uint32_t shape = compare((struct text){table.data, table.len}, dialect, round % 8 == 0);
        cr_assert_eq(shape & (SHAPE_REGULAR | SHAPE_REWRITTEN), SHAPE_REGULAR, "round %u", round);
        seen |= shape;
        buf_free(&table);
    }
    cr_assert_eq(seen & 0x7f, 0x7f, "some shape was never tried");
}

Test(scanner, nearly_strict_tables_agree_with_libcsv)
{
    for (unsigned round = 0, seed = 2; round < 2500; round++) {
        struct csv_dialect dialect;
        struct buf table = random_table(&seed, &dialect, round % 2);
        for (unsigned changes = below(&seed, 3); changes > 0; changes--) {
            unsigned at = below(&seed, (unsigned)table.len);
            table.data[at] = random_byte(&seed, dialect.separator, 9);
        }
        table.len -= below(&seed, 8) == 0;
        compare((struct text){table.data, table.len}, dialect, round % 9 == 0);
        buf_free(&table);
    }
}

Test(scanner, junk_agrees_with_libcsv_across_chunk_borders)
{
    for (unsigned round = 0, seed = 3; round < 4000; round++) {
        char text[80 + PADDING];
        memset(text, '"', sizeof text);
        struct csv_dialect dialect = {round % 2 ? ',' : '\t', round % 3 == 0,
                                      .fields = below(&seed, 3)};
        size_t len = round % 4 ? 54 + below(&seed, 11) : 0;
        memset(text, 'a', len);
        if (len)
            text[len - 1] = dialect.fields == 2 ? dialect.separator : (char)'\n';
        for (unsigned left = below(&seed, 14); left > 0; left--)
            text[len++] = below(&seed, 4) ? random_byte(&seed, dialect.separator, 9) : (char)'"';
        text[len] = '\n';
        compare((struct text){text, len + (round % 5 != 0)}, dialect, round % 7 == 0);
    }
}

Test(scanner, rows_to_skip_and_ragged_rows_are_not_split_in_place)
{
    static const struct {
        char text[32 + PADDING];
        struct csv_dialect dialect;
        bool regular;
    } CASES[] = {
        {"a\n\nb\n", {',', true, .fields = 1}, false},
        {"a\r\n  \t  \r\nb\r\n", {',', true, .fields = 1}, false},
        {"a,b\n,\n", {',', true, .fields = 2}, false},
        {"a,b\n\"\",\"\"\n", {',', false, .fields = 2}, false},
        {"a,b\n\"\",\"\"\n", {',', true, .fields = 2}, true},
        {"a\tb\n    \t    \n", {'\t', false, .fields = 2}, false},
        {"a,b\n , \n", {',', false, .fields = 2}, true},
        {"a,b,c\nd\n", {',', false, .fields = 2}, false},
        {"a,\"b\" \n", {',', false, .fields = 2}, false},
        {"a,5\" x 7\"\n", {',', false, .fields = 2}, true},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        uint32_t shape = compare(text_of(CASES[i].text), CASES[i].dialect, true);
        cr_assert_eq(shape && !(shape & SHAPE_REWRITTEN), CASES[i].regular, "case %zu", i);
    }
}

/* The same table with a space after each separator, or separators at the end of each row. */
static struct buf respelled(const struct model *model, struct csv_dialect dialect)
{
    struct buf out = {0};
    for (uint32_t i = 0; i < model->cell_count; i++) {
        struct text cell = model->cells[i];
        bool quoted = must_quote(cell, dialect.separator);
        buf_add(&out, "\"", quoted);
        for (size_t at = 0; at < cell.len; at++) {
            buf_add(&out, "\"", cell.data[at] == '"');
            buf_add_char(&out, cell.data[at]);
        }
        buf_add(&out, "\"", quoted);
        bool is_last = (i + 1) % dialect.fields == 0;
        for (uint32_t left = is_last ? dialect.trailing : 1; left > 0; left--) {
            buf_add_char(&out, dialect.separator);
            buf_add(&out, " ", dialect.is_spaced);
        }
        buf_add(&out, "\r\n", is_last ? 1 + i % 2 : 0);
    }
    return out;
}

Test(scanner, spaces_and_trailing_separators_change_no_cell)
{
    unsigned regular = 0;
    for (unsigned round = 0, seed = 6; round < 1000; round++) {
        struct csv_dialect dialect;
        struct buf table = random_table(&seed, &dialect, true);
        struct model *model = model_of((struct text){table.data, table.len}, dialect);
        model->dialect.is_spaced = round % 2 && dialect.separator != ' ';
        model->dialect.trailing = round % 3;
        struct buf other = respelled(model, model->dialect);
        struct text block = {other.data, other.len};
        uint32_t shape = compare_split(kernel_at(0), block, model, 0);
        cr_assert(shape || model->dialect.is_spaced, "round %u", round);
        regular += shape && model->dialect.is_spaced;
        buf_add_char(&other, 'x');
        cr_assert_eq(csv_whole_rows(other.data, other.len, &model->dialect), other.len - 1);
        model_free(model);
        buf_free(&table);
        buf_free(&other);
    }
    cr_assert_gt(regular, 100);
}

/* The same cells with another quote, or backslash escapes. */
static struct buf in_dialect(const struct model *model, unsigned *seed)
{
    const struct csv_dialect *dialect = &model->dialect;
    const char quote = dialect_quote(dialect);
    struct buf out = {0};
    for (uint32_t i = 0; i < model->cell_count; i++) {
        struct text cell = model->cells[i];
        bool quoted = below(seed, 2) || count_of(cell, '\n') || count_of(cell, '\r') ||
                      count_of(cell, quote) || !dialect->has_backslashes;
        buf_add(&out, &quote, quoted);
        for (size_t at = 0; at < cell.len; at++) {
            if (cell.data[at] == quote || (!quoted && cell.data[at] == dialect->separator))
                buf_add(&out, dialect->has_backslashes ? "\\" : &quote, 1);
            buf_add_char(&out, cell.data[at]);
        }
        buf_add(&out, &quote, quoted);
        buf_add(&out, (i + 1) % dialect->fields ? &dialect->separator : "\n", 1);
    }
    return out;
}

Test(scanner, other_quotes_and_backslashes_change_no_cell)
{
    for (unsigned round = 0, seed = 7; round < 1000; round++) {
        struct csv_dialect dialect;
        struct buf table = random_table(&seed, &dialect, true);
        struct model *model = model_of((struct text){table.data, table.len}, dialect);
        model->dialect.quote = round % 2 ? '\'' : 0;
        model->dialect.has_backslashes = round % 3;
        struct buf other = in_dialect(model, &seed);
        cr_assert(compare_kernels((struct text){other.data, other.len}, model), "round %u", round);
        model_free(model);
        buf_free(&table);
        buf_free(&other);
    }
}

Test(scanner, every_dialect_reads_alike_in_each_way_and_wherever_it_is_cut)
{
    static const char *const PARTS[] = {
        "a",   "12",  "\"", "\"x\"", "\"\"", "'",  "'y'",  " ",
        " \"", "\" ", "\\", "#",     "# ",   "\r", "\r\n", "some longer words to cross a border"};
    uint32_t seen = 0;
    for (unsigned round = 0, seed = 8; round < 12000; round++) {
        struct csv_dialect dialect = dialect_of(below(&seed, 1 << 16));
        struct buf text = {0};
        for (unsigned rows = 1 + below(&seed, 4); rows > 0; rows--) {
            for (unsigned left = below(&seed, 4) ? dialect.fields : 1 + below(&seed, 5); left--;) {
                for (unsigned parts = below(&seed, 4); parts > 0; parts--)
                    buf_add_string(&text,
                                   PARTS[below(&seed, below(&seed, 2) ? COUNT_OF(PARTS) : 2)]);
                buf_add(&text, left ? &dialect.separator : "\n", 1);
            }
        }
        seen |=
            compare((struct text){text.data, text.len - (round % 9 == 0)}, dialect, round % 4 == 0);
        buf_free(&text);
    }
    cr_assert_eq(seen & 0x3ff, 0x3ff, "some shape was never tried");
}

Test(scanner, plain_lines_are_regular_whatever_they_hold)
{
    static const char TEXT[32 + PADDING] = "\"a,\r\n\n\r \nb";
    static const char *const LINES[] = {"\"a,", "", "", " ", "b"};
    struct csv_dialect dialect = {',', .is_lines = true, .fields = 1};
    struct arena arena = {0};
    struct grid grid;
    struct error err;
    struct cell cells[COUNT_OF(LINES)];
    cr_assert_eq(csv_whole_rows(TEXT, strlen(TEXT), &dialect), strlen(TEXT) - 1);
    cr_assert_eq(grid_split(&grid, &arena, TEXT, strlen(TEXT), &dialect, 0, NULL, &err), 0);
    cr_assert(grid.shape && grid.rows == COUNT_OF(LINES));
    grid_cells(&grid, 0, (uint32_t[]){0, 1, 2, 3, 4}, grid.rows, 0, cells);
    for (uint32_t row = 0; row < grid.rows; row++)
        cr_assert(text_equal(cell_text(cells[row]), text_of(LINES[row])) && !cells[row].flags);
    cr_assert_eq(grid_written_size(&grid, '\n'), 10);
    arena_free(&arena);
}

Test(scanner, cells_are_bare_where_the_shape_says_so)
{
    static const char TEXT[32 + PADDING] = "\"a\";\"b\"\r\n\"c\";\"d\"\r\n";
    struct arena arena = {0};
    struct grid grid;
    struct error err;
    struct csv_dialect dialect = {';', false, .fields = 2};
    struct cell cells[2] = {0};
    cr_assert_eq(grid_split(&grid, &arena, TEXT, strlen(TEXT), &dialect, 0, NULL, &err), 0);
    grid_cells(&grid, 0, (uint32_t[]){1}, 1, 0, cells);
    cr_assert(text_equal(cell_text(cells[1]), text_of("c")));
    cr_assert_eq(cells[1].flags, CELL_BARE);
    cr_assert_null(cells[0].text, "a row that was not asked for was set");
    dialect.separator = '"';
    cr_assert_eq(grid_split(&grid, &arena, TEXT, strlen(TEXT), &dialect, 0, NULL, &err), EINVAL);
    arena_free(&arena);
}

Test(scanner, a_stale_shape_keeps_cells_within_bounds)
{
    for (unsigned round = 0, seed = 4; round < 2000; round++) {
        struct csv_dialect dialect;
        struct buf table = random_table(&seed, &dialect, true);
        struct arena arena = {0};
        struct grid grid;
        struct error err;
        cr_assert_eq(grid_split(&grid, &arena, table.data, table.len, &dialect, 0, NULL, &err), 0);
        uint32_t shape = grid.shape ^ below(&seed, 512) << 1;
        table.data[below(&seed, (unsigned)table.len)] = '"';
        int code = grid_split(&grid, &arena, table.data, table.len, &dialect, shape, NULL, &err);
        for (uint32_t row = 0; !code && row < grid.rows; row++) {
            static struct cell cells[MOST];
            grid_cells(&grid, row % dialect.fields, &row, 1, 0, cells);
            require(count_of(cell_text(cells[row]), 'a') <= table.len, "bounds", grid.kernel,
                    (struct text){table.data, table.len});
        }
        arena_free(&arena);
        buf_free(&table);
    }
}

Test(scanner, a_long_row_takes_memory_for_its_fields_only)
{
    enum { LEN = 16 << 20 };
    char *text = memset(malloc(LEN + PADDING), 'a', LEN + PADDING);
    text[1] = ',';
    text[LEN - 1] = '\n';
    struct arena arena = {0};
    struct grid grid;
    struct error err;
    struct cell cell;
    struct csv_dialect dialect = {',', false, .fields = 2};
    cr_assert_eq(csv_whole_rows(text, LEN, &dialect), LEN);
    cr_assert_eq(grid_split(&grid, &arena, text, LEN, &dialect, 0, NULL, &err), 0);
    cr_assert_lt(arena.size, 64 << 10);
    grid_cells(&grid, 1, (uint32_t[]){0}, 1, 0, &cell);
    cr_assert_eq(cell.len, LEN - 3);
    cr_assert_eq(grid_split(&grid, &arena, text, LEN - 1, &dialect, 0, NULL, &err), 0);
    grid_cells(&grid, 1, (uint32_t[]){0}, 1, 0, &cell);
    cr_assert(text_equal(cell_text(cell), (struct text){text + 2, LEN - 3}));
    arena_free(&arena);
    free(text);
}

Test(scanner, ascii_prefix_stops_at_a_high_byte_or_nul)
{
    char text[200];
    for (unsigned rank = 0; kernel_at(rank); rank++)
        for (size_t at = 0; at < sizeof text; at++) {
            memset(text, 0x7f, sizeof text);
            cr_assert_eq(kernel_at(rank)->ascii_prefix(text, at), at);
            text[at] = at % 3 ? '\x80' : '\0';
            cr_assert_eq(kernel_at(rank)->ascii_prefix(text, sizeof text), at);
        }
}

Test(scanner, utf8_is_judged_as_the_decoder_does)
{
    static const char BYTES[] = "\0a\x7F\x80\x8F\x90\x9F\xA0\xBF\xC0\xC1\xC2\xDF\xE0\xE1\xED\xEF"
                                "\xF0\xF3\xF4\xF5\xFF";
    const unsigned kinds = sizeof BYTES - 1;
    char text[100];
    for (unsigned n = 0, seed = 1; n < kinds * kinds * kinds * kinds; n++) {
        const size_t at = n % 3 ? below(&seed, 90) : 0, len = at + 1 + below(&seed, 7);
        memset(text, 'x', sizeof text);
        for (unsigned i = 0, digits = n; i < 4; i++, digits /= kinds)
            text[at + i] = BYTES[digits % kinds];
        bool is_valid = true;
        for (struct text rest = {text, len}; rest.len;)
            is_valid &= utf8_next(&rest) - 1 < UTF8_STRAY - 1;
        for (unsigned rank = 0; kernel_at(rank); rank++)
            if (kernel_at(rank)->is_utf8(text, len) != is_valid)
                cr_assert_fail("%s, case %u", kernel_at(rank)->name, n);
    }
}

Test(scanner, the_checksum_is_xxh3)
{
    static char text[70000];
    for (unsigned at = 0, seed = 5; at < sizeof text; at++)
        text[at] = (char)below(&seed, 256);
    for (size_t len = 0; len < sizeof text; len = 2 * len + 1)
        cr_assert_eq(block_checksum(text, len), XXH3_64bits(text, len));
}
