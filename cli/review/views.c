#include "cli/review/views.h"

#include <jansson.h>
#include <xxhash.h>

#include "base/util.h"

/* One side's output. */
struct output_tally {
    struct review *review;
    struct arena *arena;
    unsigned side;
    struct buf hashes[SIDES]; /* by column: of its cells, with their rows' numbers */
    uint64_t row;
    struct buf line;
};

static int add_cell(struct output_tally *tally, const char *name, struct text text,
                    struct error *err)
{
    struct column_count *column = review_column(tally->review, tally->arena, name);
    if (!column)
        return fail_memory(err);
    const size_t number = (size_t)(column - tally->review->columns);
    for (unsigned side = 0; side < SIDES; side++)
        while (tally->hashes[side].len <= number * sizeof(uint64_t) && !tally->hashes[side].failed)
            buf_add(&tally->hashes[side], &(uint64_t){0}, sizeof(uint64_t));
    if (tally->hashes[BEFORE].failed || tally->hashes[AFTER].failed)
        return fail_memory(err);
    uint64_t *hash = (uint64_t *)tally->hashes[tally->side].data + number;
    *hash = XXH3_64bits_withSeed(text.data, text.len, *hash + tally->row);
    column->cells += tally->side == BEFORE;
    ++*(tally->side == BEFORE ? &column->lost : &column->gained);
    return 0;
}

static int add_row(struct output_tally *tally, struct text line, struct error *err)
{
    json_t *row = json_loadb(line.data, line.len, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    int rc = row ? 0 : fail(err, EIO, "a row of the view cannot be counted");
    const char *name;
    json_t *cell;
    json_object_foreach(row, name, cell)
    {
        const double number = json_number_value(cell);
        if (!rc && !json_is_null(cell))
            rc = add_cell(tally, name,
                          json_is_string(cell)
                              ? (struct text){json_string_value(cell), json_string_length(cell)}
                              : (struct text){(const char *)&number, sizeof number},
                          err);
    }
    json_decref(row);
    tally->row++;
    tally->review->rows += tally->side == BEFORE;
    return rc;
}

static int add_rows(struct output_tally *tally, struct stream *stream, struct job *job,
                    struct error *err)
{
    struct buf *bytes = &tally->line;
    int rc;
    for (size_t had = bytes->len = 0;
         !(rc = stream_read(stream, job, bytes, err)) && bytes->len > had; had = bytes->len) {
        size_t at = 0;
        for (const char *end; (end = memchr(bytes->data + at, '\n', bytes->len - at));) {
            if ((rc = add_row(tally,
                              (struct text){bytes->data + at, (size_t)(end - bytes->data) - at},
                              err)))
                return rc;
            at = (size_t)(end + 1 - bytes->data);
        }
        buf_consume(bytes, at);
    }
    return rc;
}

/* A raw object is the same for all who get it. A view with a filter is known by its bytes, unless
 * they never end. */
static int add_whole(struct output_tally *tally, struct view *view, struct job *job,
                     struct error *err)
{
    struct stream *stream = NULL;
    struct buf *bytes = &tally->line;
    XXH3_state_t *hash = XXH3_createState();
    int rc = !hash || XXH3_64bits_reset(hash)          ? fail_memory(err)
             : view_is_raw(view) || view_follows(view) ? 0
                                                       : stream_open(view, job, &stream, err);
    for (bytes->len = 0;
         !rc && stream && !(rc = stream_read(stream, job, bytes, err)) && bytes->len;
         bytes->len = 0)
        XXH3_64bits_update(hash, bytes->data, bytes->len);
    stream_close(stream);
    const uint64_t whole = rc ? 0 : XXH3_64bits_digest(hash);
    XXH3_freeState(hash);
    return rc ? rc
              : add_cell(tally, WHOLE_FILE, (struct text){(const char *)&whole, sizeof whole}, err);
}

static int add_output(struct cli_workspace *workspace, struct reader *reader, const char *path,
                      struct output_tally *tally, struct error *err)
{
    const char *name = basename(path);
    const char *folder = arena_copy(tally->arena, path, (size_t)(name - path) - (name > path));
    const char *rows = arena_printf(tally->arena, "%s?format=jsonl&follow=0", name);
    struct view *view = NULL;
    struct stream *stream = NULL;
    if (!folder || !rows)
        return fail_memory(err);
    int rc = view_find(workspace->engine, reader, folder, rows, &view, err);
    if (!rc && !(rc = stream_open(view, &workspace->job, &stream, err)))
        rc = add_rows(tally, stream, &workspace->job, err);
    else if (!view && !(rc = view_find(workspace->engine, reader, folder, name, &view, err)))
        rc = add_whole(tally, view, &workspace->job, err);
    stream_close(stream);
    view_release(view);
    return rc == ENOENT || rc == EACCES ? 0 : rc;
}

int review_view(struct cli_workspace *workspace, struct reader *const readers[SIDES],
                const char *path, struct arena *arena, struct review *review, struct error *err)
{
    struct output_tally tally = {review, .arena = arena};
    int rc = 0;
    *review = (struct review){0};
    for (; !rc && tally.side < SIDES; tally.side++, tally.row = 0) {
        rc =
            readers[tally.side] ? add_output(workspace, readers[tally.side], path, &tally, err) : 0;
        review->faults[tally.side] = rc ? *err : (struct error){0};
        rc = rc == ENOMEM ? rc : 0;
    }
    for (size_t c = 0; !rc && c < tally.hashes[BEFORE].len / sizeof(uint64_t); c++)
        if (((uint64_t *)tally.hashes[BEFORE].data)[c] == ((uint64_t *)tally.hashes[AFTER].data)[c])
            review->columns[c].gained = review->columns[c].lost = 0;
    buf_free(&tally.hashes[BEFORE]);
    buf_free(&tally.hashes[AFTER]);
    buf_free(&tally.line);
    return rc;
}
