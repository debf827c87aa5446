#include "filters/output/layout.h"

#include "base/util.h"
#include "formats/parquet/write.h"

enum { GROUP_ROWS = 1 << 17, GROUP_COLUMN_BYTES = 64 << 20 };
/* The kernel reads ahead of a program, into what had better be the same column. So a column's pages
 * lie together, for a band of row groups. Spark parts a file by bytes, and so needs many bands. */
enum { BAND_GROUPS = 16 };
/* A run is the rows whose values in one column are one piece. */
enum { RUN_ROWS = 1 << 13, RUN_COLUMN_BYTES = 256 << 10 };

/* What the size of one column's values in a run depends on. */
struct run_cells {
    uint32_t values, words, nans, bytes;
};

struct layout_builder {
    struct file_layout *layout;
    const struct row_store *store;
    uint32_t width;
    struct buf pages;      /* by row group, then by column; the last group is still open */
    struct buf group_rows; /* likewise */
    struct buf group_ends; /* in runs */
    struct buf run_cells;  /* by run, then by column */
    struct buf run_ends;   /* in ranges */
    uint64_t run_rows;
    bool is_in_group, is_in_run;
    uint64_t size; /* of the pieces so far */
};

#define ITEMS(type, buf) ((type *)(buf).data)
#define COUNT(type, buf) ((buf).len / sizeof(type))
#define LAST(type, buf, count) (ITEMS(type, buf) + COUNT(type, buf) - (count))

static bool add_zeros(struct buf *buf, size_t size)
{
    char *room = buf_reserve(buf, size);
    if (room)
        buf->len += (size_t)((char *)memset(room, 0, size) + size - room);
    return room;
}

static int open_run(struct layout_builder *builder, const struct job *job, struct error *err)
{
    if (builder->pages.len + builder->run_cells.len > job->memory->limit / 8)
        return fail(err, E2BIG, "the Parquet file would have too many pages for --memory");
    bool has_room = builder->is_in_group ||
                    (add_zeros(&builder->pages, builder->width * sizeof(struct parquet_page)) &&
                     add_zeros(&builder->group_rows, sizeof(uint64_t)) &&
                     add_zeros(&builder->group_ends, sizeof(uint64_t)));
    has_room =
        has_room && (builder->is_in_run ||
                     (add_zeros(&builder->run_cells, builder->width * sizeof(struct run_cells)) &&
                      add_zeros(&builder->run_ends, sizeof(uint64_t))));
    builder->run_rows *= builder->is_in_run;
    builder->is_in_group = builder->is_in_run = true;
    return has_room ? 0 : fail_memory(err);
}

/* For a range that does not go past the end of its row group. */
static int add_range(struct layout_builder *builder, struct row_range range,
                     const struct profile *profiles, struct error *err)
{
    struct parquet_page *pages = LAST(struct parquet_page, builder->pages, builder->width);
    struct run_cells *cells = LAST(struct run_cells, builder->run_cells, builder->width);
    struct buf *ranges = &builder->layout->ranges;
    buf_add(ranges, &range, sizeof range);
    *LAST(uint64_t, builder->run_ends, 1) = COUNT(struct row_range, *ranges);
    *LAST(uint64_t, builder->group_ends, 1) = COUNT(uint64_t, builder->run_ends);
    builder->is_in_group = (*LAST(uint64_t, builder->group_rows, 1) += range.count) < GROUP_ROWS;
    builder->is_in_run = (builder->run_rows += range.count) < RUN_ROWS;
    for (uint32_t c = 0; c < builder->width; c++) {
        profile_merge(&pages[c].profile, &profiles[c]);
        cells[c].values += (uint32_t)profiles[c].values;
        cells[c].words += (uint32_t)profiles[c].words;
        cells[c].nans += profiles[c].nans;
        cells[c].bytes += (uint32_t)profiles[c].bytes;
        builder->is_in_group &= pages[c].profile.bytes < GROUP_COLUMN_BYTES;
        builder->is_in_run &= cells[c].bytes < RUN_COLUMN_BYTES;
    }
    builder->is_in_run &= builder->is_in_group;
    return buf_check(ranges, err);
}

/* How many of `count` rows the open row group takes, going by one column. */
static uint32_t rows_that_fit(const struct profile *so_far, const struct cell *cells,
                              const uint32_t *rows, uint32_t count)
{
    uint32_t taken = 0;
    for (uint64_t bytes = so_far->bytes; taken < count && bytes < GROUP_COLUMN_BYTES; taken++)
        bytes += cell_is_null(cells[rows[taken]]) ? 0 : cells[rows[taken]].len;
    return taken;
}

static int add_next_range(struct layout_builder *builder, struct batch *batch,
                          struct row_range *range, struct profile *profiles, struct error *err)
{
    const struct schema *columns = &builder->layout->columns;
    const uint32_t *rows = batch->rows + (range->first += range->count);
    int rc = open_run(builder, batch->job, err);
    if (rc)
        return rc;
    const struct parquet_page *pages = LAST(struct parquet_page, builder->pages, builder->width);
    range->count = (uint32_t)MIN(batch->count - range->first,
                                 GROUP_ROWS - *LAST(uint64_t, builder->group_rows, 1));
    for (uint32_t c = 0; c < columns->count; c++) {
        const struct column *column;
        if ((rc = batch_column(batch, columns->fields[c].slot, &column, err)))
            return rc;
        range->count = rows_that_fit(&pages[c].profile, column->cells, rows, range->count);
    }
    memset(profiles, 0, columns->count * sizeof *profiles);
    for (uint32_t c = 0; c < columns->count; c++)
        profile_add(&profiles[c], batch->columns[columns->fields[c].slot].cells, rows,
                    range->count);
    return add_range(builder, *range, profiles, err);
}

/* Only a segment in which a row group ends is read. */
static int split_segment(struct layout_builder *builder, uint64_t segment, struct job *job,
                         struct error *err)
{
    struct arena scratch = job_scratch(job);
    struct batch batch = {.job = job, .arena = &scratch};
    struct profile *profiles = arena_alloc(&scratch, builder->width * sizeof *profiles);
    int rc = profiles ? row_store_read(builder->store, segment, &batch, err) : fail_memory(err);
    for (struct row_range range = {.segment = segment};
         !rc && range.first + range.count < batch.count;)
        rc = add_next_range(builder, &batch, &range, profiles, err);
    arena_free(&scratch);
    return rc;
}

static int take_segment(void *context, uint64_t segment, uint32_t rows,
                        const struct profile *profiles, struct job *job, struct error *err)
{
    struct layout_builder *builder = context;
    int rc = open_run(builder, job, err);
    if (rc)
        return rc;
    const struct parquet_page *pages = LAST(struct parquet_page, builder->pages, builder->width);
    bool fits = *LAST(uint64_t, builder->group_rows, 1) + rows <= GROUP_ROWS;
    for (uint32_t c = 0; c < builder->width; c++)
        fits &= pages[c].profile.bytes + profiles[c].bytes < GROUP_COLUMN_BYTES;
    return fits ? add_range(builder, (struct row_range){segment, 0, rows}, profiles, err)
                : split_segment(builder, segment, job, err);
}

static void add_piece(struct layout_builder *builder, struct file_piece piece, uint64_t size)
{
    if (!size)
        return;
    buf_add(&builder->layout->pieces, &piece, sizeof piece);
    buf_add(&builder->layout->sizes, &size, sizeof size);
    builder->size += size;
}

/* For the fixed bytes that have been added since `start`. */
static void add_fixed(struct layout_builder *builder, size_t start)
{
    enum { LONGEST = 1 << 20 };
    for (size_t at = start, end = builder->layout->fixed.len; at < end; at += LONGEST)
        add_piece(builder, (struct file_piece){at, MIN(at + LONGEST, end), .kind = PIECE_FIXED},
                  MIN(LONGEST, end - at));
}

static uint64_t start_of(const struct buf *ends, uint64_t number)
{
    return number ? ITEMS(uint64_t, *ends)[number - 1] : 0;
}

static void add_page(struct layout_builder *builder, uint64_t group, uint32_t column)
{
    const struct column_type type = builder->layout->columns.fields[column].type;
    struct parquet_page *page =
        ITEMS(struct parquet_page, builder->pages) + group * builder->width + column;
    const uint64_t rows = ITEMS(uint64_t, builder->group_rows)[group];
    const uint64_t values = profile_count(&page->profile, type);
    const uint64_t first_run = start_of(&builder->group_ends, group);
    const uint64_t end_run = start_of(&builder->group_ends, group + 1);
    struct file_piece whole = {start_of(&builder->run_ends, first_run),
                               start_of(&builder->run_ends, end_run), column, PIECE_PRESENCE};
    const size_t start = builder->layout->fixed.len;
    page->offset = builder->size;
    parquet_add_page_head(&builder->layout->fixed, type, &page->profile, rows);
    add_fixed(builder, start);
    add_piece(builder, whole, values && values < rows ? (rows + 7) / 8 : 0);
    whole.kind = PIECE_VALUES;
    if (type.kind == COLUMN_BOOLEAN) /* whose runs do not end at whole bytes */
        add_piece(builder, whole, parquet_values_size(type, values, 0));
    for (uint64_t run = first_run; type.kind != COLUMN_BOOLEAN && run < end_run; run++) {
        const struct run_cells cells =
            ITEMS(struct run_cells, builder->run_cells)[run * builder->width + column];
        const uint64_t own =
            profile_count(&(struct profile){cells.values, cells.words, .nans = cells.nans}, type);
        add_piece(builder,
                  (struct file_piece){start_of(&builder->run_ends, run),
                                      start_of(&builder->run_ends, run + 1), column, PIECE_VALUES},
                  parquet_values_size(type, own, cells.bytes));
    }
    page->size = builder->size - page->offset;
}

static void list_pieces(struct layout_builder *builder)
{
    struct file_layout *layout = builder->layout;
    const struct parquet_contents contents = {layout->columns, COUNT(uint64_t, builder->group_rows),
                                              ITEMS(uint64_t, builder->group_rows),
                                              ITEMS(struct parquet_page, builder->pages)};
    for (uint32_t c = 0; c < builder->width; c++) {
        struct profile all = {0};
        for (uint64_t group = 0; group < contents.group_count; group++)
            profile_merge(&all, &contents.pages[group * builder->width + c].profile);
        layout->columns.fields[c].type = profile_type(&all, layout->columns.fields[c].type);
    }
    parquet_add_start(&layout->fixed);
    add_fixed(builder, 0);
    for (uint64_t band = 0; band < contents.group_count; band += BAND_GROUPS)
        for (uint32_t c = 0; c < builder->width; c++)
            for (uint64_t group = band; group < MIN(band + BAND_GROUPS, contents.group_count);
                 group++)
                add_page(builder, group, c);
    const size_t start = layout->fixed.len;
    parquet_add_footer(&layout->fixed, &contents);
    add_fixed(builder, start);
}

int file_layout_make(struct file_layout *layout, struct row_store *store, struct arena *arena,
                     struct job *job, struct error *err)
{
    layout->columns = row_store_columns(store);
    struct layout_builder builder = {layout, store, .width = layout->columns.count};
    int rc = schema_copy(&layout->columns, arena, err);
    if (!rc && !(rc = row_store_fill(store, job, &(uint64_t){0}, err)) &&
        !(rc = row_store_survey(store, job, take_segment, &builder, err)))
        list_pieces(&builder);
    struct buf *const lists[] = {&builder.pages, &builder.group_rows, &builder.group_ends,
                                 &builder.run_cells, &builder.run_ends};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        buf_free(lists[i]);
    return !rc && (layout->pieces.failed || layout->sizes.failed || layout->fixed.failed)
               ? fail_memory(err)
               : rc;
}

void file_layout_free(struct file_layout *layout)
{
    buf_free(&layout->ranges);
    buf_free(&layout->pieces);
    buf_free(&layout->sizes);
    buf_free(&layout->fixed);
}
