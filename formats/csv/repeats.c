#include "formats/csv/repeats.h"

#include "base/cursor.h"
#include "base/fold.h"
#include "base/util.h"

/* With fewer headings in their own places, a row that has other cells too may well be data. */
enum { LEAST_BESIDE_A_NEW_NAME = 3 };

enum row_likeness { LIKE_DATA, LIKE_THE_HEADER, LIKE_ITS_START, LIKE_ANOTHER_HEADER };

/* How the cells of one row compare with the headings. */
struct repeat_tally {
    uint32_t found;   /* distinct headings, wherever they are */
    uint32_t words;   /* those of them that are no figures */
    uint32_t differs; /* cells that are not the heading of their own field */
    bool has_moved, has_strange_figure;
};

struct repeat_search {
    const struct repeats *repeats;
    const struct grid *grid;
    struct cell *cells; /* by row */
    uint32_t *seen_in;  /* by field: 1 + the last row that had its name */
};

static inline bool is_figure(struct text text)
{
    return text.len && ascii_digit(text.data[text.len > 1 && *text.data == '-']);
}

/* The bytes beyond ASCII are those of a byte order mark and of a no-break space. */
static inline bool may_start_wrapping(uint8_t byte)
{
    return (byte < '(') | (byte == 0xEF) | (byte == 0xC2);
}

static inline struct text name_in(struct cell cell)
{
    if (!cell.len)
        return cell_text(cell);
    uint8_t first = (uint8_t)cell.text[0], last = (uint8_t)cell.text[cell.len - 1];
    bool may_be_wrapped = may_start_wrapping(first) | (last <= ' ') | (last == 0xA0);
    return may_be_wrapped ? text_unwrap(cell_text(cell)) : cell_text(cell);
}

/* The same in either letter case. */
static inline uint8_t initial_of(struct text name)
{
    return *name.data & 0x80 ? 0x80 : (uint8_t)(*name.data | 0x20);
}

static inline bool may_be_heading(const struct repeats *repeats, struct text name)
{
    return name.len && (repeats->lengths[initial_of(name)] >> name.len % 64 & 1);
}

static uint32_t *place_of(const struct repeats *repeats, struct text name)
{
    size_t at = text_name_hash(name) % repeats->size;
    while (repeats->fields[at] && !text_same_name(repeats->names[repeats->fields[at] - 1], name))
        at = (at + 1) % repeats->size;
    return &repeats->fields[at];
}

static void add_start(struct starts *starts, struct text name)
{
    uint32_t point = utf8_next(&name);
    uint32_t cases[] = {point, unicode_lower(point), unicode_upper(point)};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char bytes[4] = {0, cursor_peek(name, 0)};
        bool has_second = utf8_put(bytes, cases[i]) > 1 || (name.len && !(*name.data & 0x80));
        starts->seconds[(uint8_t)bytes[0]] |= has_second ? 1U << (bytes[1] & 31) : UINT32_MAX;
    }
}

int repeats_bind(struct repeats *repeats, struct arena *arena, const struct layout *layout,
                 bool is_guarded, struct error *err)
{
    uint32_t fields = layout->form.dialect.fields;
    *repeats = (struct repeats){.layout = layout, .size = 2 * fields + 1, .is_guarded = is_guarded};
    if (fields < 2 || !layout->form.header_line)
        return 0;
    repeats->names = ARENA_NEW(arena, struct text, fields);
    if (!repeats->names || !(repeats->fields = ARENA_NEW(arena, uint32_t, repeats->size)))
        return fail_memory(err);
    for (uint32_t field = 0; field < fields; field++) {
        struct text name = repeats->names[field] = text_unwrap(text_of(layout->headings[field]));
        uint32_t *place = place_of(repeats, name);
        if (!name.len || *place)
            continue;
        *place = field + 1;
        repeats->distinct++;
        repeats->has_figures |= is_figure(name);
        repeats->lengths[initial_of(name)] |= UINT64_C(1) << name.len % 64;
        add_start(&repeats->starts, name);
    }
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++)
        if (may_start_wrapping((uint8_t)byte))
            repeats->starts.seconds[byte] = UINT32_MAX;
    return 0;
}

static void tally_cell(const struct repeat_search *search, uint32_t row, uint32_t field,
                       struct repeat_tally *tally)
{
    const struct repeats *repeats = search->repeats;
    grid_cells(search->grid, field, &row, 1, 0, search->cells);
    struct text name = name_in(search->cells[row]);
    struct text own =
        field < repeats->layout->form.dialect.fields ? repeats->names[field] : text_of("");
    uint32_t place = may_be_heading(repeats, name) ? *place_of(repeats, name) : 0;
    bool is_in_place = place ? text_same_name(name, own) : !name.len && !own.len;
    tally->differs += !is_in_place;
    tally->has_moved |= place && !is_in_place;
    tally->has_strange_figure |= is_figure(name) && !repeats->has_figures;
    if (place && search->seen_in[place - 1] != row + 1) {
        search->seen_in[place - 1] = row + 1;
        tally->found++;
        tally->words += !is_figure(name);
    }
}

/* Figures prove little: under the headings 1, 2 and 3, the row 3,2,1 is data. */
static enum row_likeness judge_row(const struct repeat_search *search, uint32_t row)
{
    uint32_t fields = search->repeats->layout->form.dialect.fields;
    uint32_t width = grid_width(search->grid, row), distinct = search->repeats->distinct;
    struct repeat_tally tally = {0};
    for (uint32_t field = 0; field < width; field++)
        tally_cell(search, row, field, &tally);
    if (!tally.words || (tally.has_strange_figure && width <= fields))
        return LIKE_DATA;
    if (!tally.differs && width >= fields)
        return LIKE_THE_HEADER;
    bool has_all = tally.found == distinct && distinct > 1;
    if (!has_all && (tally.words < 2 || 2 * tally.found <= MIN(distinct, width)))
        return LIKE_DATA;
    /* A survey's ticked boxes look like this too, so it takes something to hide to refuse them. */
    if (!has_all && width == fields && !search->repeats->is_guarded)
        return LIKE_DATA;
    if (tally.has_moved || width > fields)
        return LIKE_ANOTHER_HEADER;
    return width < fields || tally.words >= LEAST_BESIDE_A_NEW_NAME ? LIKE_ITS_START : LIKE_DATA;
}

/* With this many cells that are no heading, a row of full width is data. */
static uint32_t too_many_misses(const struct repeats *repeats)
{
    return repeats->layout->form.dialect.fields - repeats->distinct / 2;
}

/* A first look at a regular grid, which leaves few rows. One column of figures is enough for it. */
static uint32_t sift(const struct repeat_search *search, uint32_t *rows)
{
    const struct repeats *repeats = search->repeats;
    uint32_t fields = repeats->layout->form.dialect.fields, row = search->grid->rows / 2;
    for (uint32_t field = 0; !repeats->has_figures && field < fields; field++) {
        grid_cells(search->grid, field, &row, 1, 0, search->cells);
        if (!is_figure(cell_text(search->cells[row])))
            continue;
        struct starts no_digit;
        memset(&no_digit, 0xFF, sizeof no_digit);
        memset(&no_digit.seconds['0'], 0, 10 * sizeof *no_digit.seconds);
        return grid_sift(search->grid, field, 1, &no_digit, rows);
    }
    uint32_t width = too_many_misses(repeats);
    return grid_sift(search->grid, fields - width, width, &repeats->starts, rows);
}

/* Spares most rows the cost of judge_row(). */
static bool is_suspect(const struct repeat_search *search, uint32_t row)
{
    const struct repeats *repeats = search->repeats;
    uint32_t fields = repeats->layout->form.dialect.fields, width = grid_width(search->grid, row);
    uint32_t hits = 0, least = MIN(repeats->distinct, width) / 2 + 1;
    for (uint32_t field = 0; hits < least && hits + width - field >= least; field++) {
        grid_cells(search->grid, field, &row, 1, 0, search->cells);
        struct text name = name_in(search->cells[row]);
        if (is_figure(name) && !repeats->has_figures && width <= fields)
            return false;
        hits += may_be_heading(repeats, name);
    }
    return hits == least;
}

static int mark_headers(const struct repeat_search *search, const uint32_t *rows, uint32_t count,
                        bool is_cut, uint8_t *is_header, uint32_t *fault_line, struct error *err)
{
    for (const uint32_t *row = rows; row < rows + count; row++) {
        enum row_likeness likeness = is_suspect(search, *row) ? judge_row(search, *row) : LIKE_DATA;
        bool may_be_unfinished = is_cut && *row + 1 == search->grid->rows;
        is_header[*row] = likeness != LIKE_DATA;
        if (likeness == LIKE_ANOTHER_HEADER || (likeness == LIKE_ITS_START && !may_be_unfinished)) {
            *fault_line = grid_line(search->grid, *row);
            return fail(err, EIO,
                        "a second header has the headings in another order, or other ones; keep "
                        "each export in a file of its own, and read their folder");
        }
    }
    return 0;
}

int repeats_drop(const struct repeats *repeats, const struct grid *grid, bool is_cut,
                 struct batch *batch, const uint8_t **dropped, uint32_t *fault_line,
                 struct error *err)
{
    if (!repeats->distinct || !grid->rows)
        return 0;
    struct arena *arena = batch->arena;
    const struct repeat_search search = {
        repeats, grid, arena_alloc(arena, grid->rows * sizeof(struct cell)),
        ARENA_NEW(arena, uint32_t, repeats->layout->form.dialect.fields)};
    uint32_t *rows = grid->shape ? arena_alloc(arena, grid->rows * sizeof *rows) : batch->rows;
    uint8_t *is_header = ARENA_NEW(arena, uint8_t, grid->rows);
    if (!search.cells || !search.seen_in || !rows || !is_header)
        return fail_memory(err);
    uint32_t count = grid->shape ? sift(&search, rows) : grid->rows;
    int rc = mark_headers(&search, rows, count, is_cut, is_header, fault_line, err);
    if (rc || !memchr(is_header, 1, grid->rows))
        return rc;
    *dropped = is_header;
    batch->count = 0;
    for (uint32_t row = 0; row < grid->rows; row++)
        if (!is_header[row])
            batch->rows[batch->count++] = row;
    return 0;
}
