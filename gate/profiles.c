/* The profiles (base/profile.h) of a reader's cells, without reading them. Beside a block's
 * columns, the index has a profile of each field for each class of its rows. Those of the classes
 * that a reader sees merge to just what their cells would give. */
#include "base/util.h"
#include "gate/gate.h"

/* They may take this share of a block. */
enum { PROFILES_SHARE = 16, FEW_BYTES = 16 << 10 };

/* The classes of a block's rows, in the order of its uses; or else all its rows as one. */
struct row_classes {
    uint32_t first_use, count;
    bool are_known;
};

static struct row_classes classes_of(const struct stats *stats, bool has_stats)
{
    struct row_classes classes = {0, 0, has_stats && stats->labels_known};
    while (classes.are_known && classes.first_use < stats->use_count &&
           stats->uses[classes.first_use].source != WHOLE_ROW)
        classes.first_use++;
    classes.count = classes.are_known ? stats->use_count - classes.first_use : 1;
    return classes;
}

/* False if the statistics do not say. */
static bool list_class(const struct stats *stats, struct row_classes classes, uint32_t number,
                       uint64_t *bits, struct batch *batch)
{
    bool is_its_own[MOST_USES] = {0};
    is_its_own[classes.first_use + number] = true;
    if (classes.count > 1 && !stats_judge_rows(stats, WHOLE_ROW, is_its_own, batch->size, bits))
        return false;
    batch->count = 0;
    for (uint32_t row = 0; row < batch->size; row++) {
        batch->rows[batch->count] = row;
        batch->count += classes.count == 1 || (bits[row / 64] >> row % 64 & 1);
    }
    return true;
}

/* Leaves `bytes` empty if there can be none. */
static int make_profiles(struct row_group *group, const struct stats *stats,
                         struct row_classes classes, struct buf *bytes, struct error *err)
{
    const uint32_t fields = group->all->reader->headings.count, size = group->raw->size;
    const size_t len = (size_t)classes.count * fields * sizeof(struct profile);
    struct batch *rows = ARENA_NEW(group->arena, struct batch, classes.count);
    struct cell *cells = arena_alloc(group->arena, size * sizeof *cells);
    uint64_t *bits = arena_alloc(group->arena, (size / 64 + 1) * sizeof *bits);
    struct profile *profiles = (void *)buf_reserve(bytes, len);
    if (!rows || !cells || !bits || !profiles)
        return fail_memory(err);
    for (uint32_t k = 0; k < classes.count; k++) {
        rows[k] = (struct batch){.size = size,
                                 .rows = arena_alloc(group->arena, size * sizeof(uint32_t))};
        if (!rows[k].rows || !list_class(stats, classes, k, bits, &rows[k]))
            return rows[k].rows ? 0 : fail_memory(err);
    }
    memset(profiles, 0, len);
    for (uint32_t field = 0; field < fields; field++) {
        int rc = row_group_cells(group, field, group->raw->rows, size, cells, err);
        if (rc)
            return rc;
        for (uint32_t k = 0; k < classes.count; k++)
            profile_add(&profiles[(size_t)k * fields + field], cells, rows[k].rows, rows[k].count);
    }
    bytes->len = len;
    return 0;
}

/* For a row group that has just been opened. `*found` is NULL if the block can have none. */
static int need_profiles(struct row_group *group, const struct stats *stats,
                         struct row_classes classes, const struct profile **found,
                         struct error *err)
{
    const struct block *block = &group->all->opened->table->blocks[group->number];
    const size_t len = (size_t)classes.count * group->all->reader->headings.count * sizeof **found;
    const char *stored;
    bool is_wanted;
    *found = NULL;
    int rc = row_group_profiles(group, len, &stored, &is_wanted, err);
    if (rc || (*found = (const void *)stored) || !is_wanted ||
        len > MAX(block->len / PROFILES_SHARE, FEW_BYTES))
        return rc;
    struct buf bytes = {0};
    if (!(rc = make_profiles(group, stats, classes, &bytes, err)))
        row_group_keep_profiles(group, &bytes);
    if (!rc && bytes.len && !(*found = (const void *)arena_copy(group->arena, bytes.data, len)))
        rc = fail_memory(err);
    buf_free(&bytes);
    return rc;
}

int gate_store_profiles(struct row_group *group, struct error *err)
{
    struct label_use uses[MOST_USES];
    struct stats stats;
    bool has_stats = stats_load(group->all->opened->table, group->number, uses, &stats);
    return need_profiles(group, &stats, classes_of(&stats, has_stats), &(const struct profile *){0},
                         err);
}

bool secure_has_profiles(const struct secure_scan *scan)
{
    enum { MOST_BLOCK_CELLS = 1 << 20 };
    bool has = scan->groups->producers && scan->facts.replays && !scan->opened->is_fresh;
    for (uint64_t block = 0; has && block < scan->opened->blocks; block++)
        has = (uint64_t)scan->table->blocks[block].size * scan->facts.fields <= MOST_BLOCK_CELLS;
    return has;
}

static void merge_classes(const struct visibility *visibility, struct row_classes classes,
                          const struct profile *stored, uint32_t field, struct profile *profile)
{
    for (uint32_t k = 0; k < classes.count; k++)
        if (visibility->all_rows_show || visibility_shows_use(visibility, classes.first_use + k))
            profile_merge(profile, &stored[(size_t)k * visibility->scan->facts.fields + field]);
}

int secure_profile(const struct secure_scan *scan, uint64_t number, const struct schema *columns,
                   struct batch *batch, struct profile *profiles, bool *is_known, struct error *err)
{
    struct visibility *visibility = arena_alloc(batch->arena, sizeof *visibility);
    struct row_group *group = arena_alloc(batch->arena, sizeof *group);
    if (!visibility || !group)
        return fail_memory(err);
    gate_visibility(scan, number, visibility);
    const struct row_classes classes = classes_of(&visibility->stats, visibility->has_stats);
    batch->count = visibility->rows_shown;
    memset(is_known, visibility->is_blank, columns->count);
    if (visibility->is_blank || batch->count == UINT32_MAX ||
        (scan->rows_may_empty && !visibility_has_full_column(visibility)))
        return 0;
    const struct profile *stored;
    int rc = row_group_fetch(group, scan->groups, number, batch->arena, err);
    if (rc || (rc = row_group_open(group, batch->job, err)) ||
        (rc = need_profiles(group, &visibility->stats, classes, &stored, err)))
        return rc;
    for (uint32_t c = 0; stored && c < columns->count; c++) {
        const uint32_t field = columns->fields[c].slot;
        if ((is_known[c] = visibility_shows_whole(visibility, field)))
            merge_classes(visibility, classes, stored, field, &profiles[c]);
    }
    return 0;
}
