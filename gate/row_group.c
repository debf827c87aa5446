#include "gate/row_group.h"

#include "base/each.h"
#include "base/util.h"

/* A look-up reads a few rows of a few row groups, and should not pay for whole chunks. */
enum { LOOK_UP_GROUPS = 32, LOOK_UP_SHARE = 16 };
/* Writing out more typed cells of a row than this takes longer than reading the source. */
enum { WIDEST_RUN = 3 };

static int make_column(const struct producer *producer, struct batch *batch, uint32_t slot,
                       struct column *column, struct error *err)
{
    (void)producer;
    const struct table_reader *reader = ((struct row_group *)batch->origin)->all->reader;
    if (slot < reader->headings.count)
        return row_group_cells(batch->origin, slot, batch->rows, batch->count, column->cells, err);
    batch_fill(batch, reader->partitions[slot - reader->headings.count].value, column->cells);
    return 0;
}

int row_groups_open(struct row_groups *all, const struct opened *opened,
                    const struct table_reader *reader, struct arena *arena, struct error *err)
{
    static const struct producer STORED = {.make = make_column};
    *all = (struct row_groups){opened, reader, .is_sequential = input_is_sequential(&opened->input),
                               .lock = PTHREAD_MUTEX_INITIALIZER};
    if (opened->is_stretch || !columns_attach(opened->table))
        return 0;
    if (!(all->producers = ARENA_NEW(arena, const struct producer *, reader->slots)))
        return fail_memory(err);
    for (uint32_t slot = 0; slot < reader->slots; slot++)
        all->producers[slot] = &STORED;
    return 0;
}

static bool has_region(const struct row_group *group)
{
    return group->all->producers && columns_cover(group->all->opened->table, group->number);
}

static uint32_t field_count(const struct row_group *group)
{
    return group->all->reader->headings.count;
}

static int fetch_source(struct row_group *group, struct error *err)
{
    struct row_groups *all = group->all;
    struct text bytes;
    /* Here, since that may wait for room, which is not to be done under a lock. */
    arena_expect(group->arena, all->opened->table->blocks[group->number].len);
    if (all->is_sequential)
        pthread_mutex_lock(&all->lock);
    int rc = opened_read(all->opened, all->reader, group->number, group->arena, &bytes, err);
    if (all->is_sequential)
        pthread_mutex_unlock(&all->lock);
    if (!rc)
        group->bytes = bytes;
    return rc;
}

/* The directory is read only when a cell is wanted, so that counting rows reads nothing. */
static int need_region(struct row_group *group, struct error *err)
{
    const struct opened *opened = group->all->opened;
    if (group->chunks)
        return 0;
    int rc = region_open(&group->region, opened->table, group->number, &opened->engine->metrics,
                         group->arena, err);
    if (!rc && !(group->chunks = ARENA_NEW(group->arena, struct chunk *, field_count(group))))
        return fail_memory(err);
    return rc;
}

int row_group_fetch(struct row_group *group, struct row_groups *all, uint64_t number,
                    struct arena *arena, struct error *err)
{
    *group = (struct row_group){.all = all, .number = number, .arena = arena};
    all->opened->engine->metrics.blocks_read++;
    bool can_wait = has_region(group) && !all->needs_source;
    int rc = can_wait && all->is_sequential ? need_region(group, err) : 0;
    for (uint32_t field = 0; !rc && can_wait && all->is_sequential && field < field_count(group);
         field++)
        can_wait = group->region.places[field].len;
    return rc || can_wait ? rc : fetch_source(group, err);
}

static int parse(struct row_group *group, struct job *job, struct error *err)
{
    const struct table_reader *reader = group->all->reader;
    struct batch *parsed;
    /* A chunk is damaged. Each one more would have the source unpacked from its start again. */
    if (group->all->is_sequential && !group->bytes.data)
        columns_drop(group->all->opened->table);
    int rc = group->bytes.data ? 0 : fetch_source(group, err);
    if (!rc && !(rc = reader->format->open_group(reader, group->number, group->bytes, job,
                                                 group->arena, &parsed, err)))
        group->parsed = parsed;
    return rc;
}

int row_group_open(struct row_group *group, struct job *job, struct error *err)
{
    if (!has_region(group)) {
        int rc = parse(group, job, err);
        group->raw = group->parsed;
        return rc;
    }
    group->all->opened_count++;
    group->raw = &group->stored;
    group->stored = (struct batch){.job = job, .arena = group->arena};
    int rc = batch_begin(group->raw, group->all->opened->table->blocks[group->number].size,
                         group->all->producers, group->all->reader->slots, err);
    group->stored.origin = group;
    return rc;
}

static int need_source(struct row_group *group, struct error *err)
{
    return group->parsed ? 0 : parse(group, group->raw->job, err);
}

int row_group_chunk(struct row_group *group, uint32_t field, const struct chunk **found,
                    struct error *err)
{
    const char *bytes = NULL;
    *found = NULL;
    if (!has_region(group))
        return 0;
    int rc = need_region(group, err);
    if (rc || (*found = group->chunks[field]) ||
        (rc = region_read(&group->region, field, group->arena, &bytes, err)) || !bytes)
        return rc;
    struct chunk *chunk = ARENA_NEW(group->arena, struct chunk, 1);
    if (!chunk)
        return fail_memory(err);
    if (!(rc = chunk_open(chunk, bytes, group->raw->size,
                          group->all->opened->table->spellings[field], group->arena, err)))
        *found = group->chunks[field] = chunk;
    return rc;
}

static int read_source(struct row_group *group, uint32_t field, const uint32_t *rows,
                       uint32_t count, struct cell *cells, struct error *err)
{
    int rc = need_source(group, err);
    return rc ? rc
              : group->all->reader->format->read_column(group->parsed, field, rows, count,
                                                        &(struct column){.cells = cells}, err);
}

static int store_chunk(struct row_group *group, uint32_t field, struct error *err)
{
    if (!region_wants(&group->region, field))
        return 0;
    struct arena scratch = {0};
    struct buf bytes = {0};
    uint32_t size = group->raw->size;
    struct cell *cells = arena_alloc(&scratch, size * sizeof *cells);
    int rc = cells ? need_source(group, err) : fail_memory(err);
    if (!rc && !(rc = read_source(group, field, group->parsed->rows, size, cells, err)) &&
        !(rc = chunk_encode(cells, size, group->all->is_sequential, &scratch, &bytes, err)))
        region_write(&group->region, field, &bytes);
    buf_free(&bytes);
    arena_free(&scratch);
    return rc;
}

static int store_missing(struct row_group *group, struct error *err)
{
    int rc = 0;
    for (uint32_t field = 0; !rc && field < field_count(group); field++) {
        const struct chunk *chunk;
        if (!(rc = row_group_chunk(group, field, &chunk, err)) && !chunk)
            rc = store_chunk(group, field, err);
    }
    return rc;
}

/* The read that has just indexed a table has waited long enough. */
static bool is_worth_storing(const struct row_group *group, uint32_t rows)
{
    return has_region(group) && !group->all->opened->is_fresh &&
           (rows >= group->raw->size / LOOK_UP_SHARE || group->all->opened_count > LOOK_UP_GROUPS);
}

int row_group_cells(struct row_group *group, uint32_t field, const uint32_t *rows, uint32_t count,
                    struct cell *cells, struct error *err)
{
    const struct chunk *chunk;
    int rc = count ? row_group_chunk(group, field, &chunk, err) : 0;
    if (rc || !count)
        return rc;
    if (chunk && !group->parsed)
        return chunk_cells(chunk, rows, count, group->raw->arena, cells, err);
    if (!chunk && is_worth_storing(group, count))
        rc = group->all->is_sequential ? store_missing(group, err) : store_chunk(group, field, err);
    return rc ? rc : read_source(group, field, rows, count, cells, err);
}

int row_group_source(struct row_group *group, uint32_t field, uint32_t width,
                     const struct batch **parsed, struct error *err)
{
    int rc = 0;
    bool is_passed_by = group->all->is_sequential && !group->bytes.data;
    bool is_stored = is_passed_by || (width <= WIDEST_RUN && has_region(group));
    if (is_stored && !is_passed_by && !(rc = need_region(group, err)))
        for (uint32_t i = 0; i < width; i++)
            is_stored &= region_wants(&group->region, field + i);
    if (!rc && !is_stored)
        rc = need_source(group, err);
    *parsed = is_stored ? NULL : group->parsed;
    return rc;
}

int row_group_keys(struct row_group *group, struct row_keys *keys, struct error *err)
{
    const struct table_reader *reader = group->all->reader;
    int rc = group->bytes.data ? 0 : fetch_source(group, err);
    return rc ? rc : reader->format->read_keys(reader, group->bytes, group->arena, keys, err);
}

int row_group_profiles(struct row_group *group, size_t len, const char **bytes, bool *is_wanted,
                       struct error *err)
{
    const struct region *region = &group->region;
    *bytes = NULL;
    *is_wanted = false;
    int rc = has_region(group) ? need_region(group, err) : 0;
    if (rc || !has_region(group))
        return rc;
    const uint32_t field = region_profiles_field(region);
    if (region->places[field].len == len)
        rc = region_read(region, field, group->arena, bytes, err);
    *is_wanted = !*bytes && region_wants(region, field);
    return rc;
}

void row_group_keep_profiles(struct row_group *group, struct buf *bytes)
{
    region_write(&group->region, region_profiles_field(&group->region), bytes);
}

struct storing {
    struct row_groups *all;
    int (*finish)(struct row_group *group, struct error *err);
    struct job *job;
};

static int store_group(void *context, uint64_t number, struct arena *scratch, struct error *err)
{
    const struct storing *storing = context;
    struct row_group group = {.all = storing->all, .number = number};
    if (!has_region(&group))
        return 0;
    int rc = row_group_fetch(&group, storing->all, number, scratch, err);
    if (rc || (rc = row_group_open(&group, storing->job, err)) || (rc = store_missing(&group, err)))
        return rc;
    return storing->all->is_sequential ? 0 : storing->finish(&group, err);
}

int row_groups_store(struct row_groups *all, int (*finish)(struct row_group *, struct error *),
                     struct job *job, struct error *err)
{
    if (!all->producers)
        return 0;
    columns_make_room(all->opened->table);
    return job_each(job, all->opened->blocks, all->is_sequential, store_group,
                    &(struct storing){all, finish, job}, err);
}
