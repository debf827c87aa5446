/* The source that reads a folder's tables one after another, as one table.
 *
 * Only one member is open at a time, so a folder may have any number. Each is opened once to learn
 * its columns and find its faults, and again for its rows. */

#include "base/util.h"
#include "expr/expr.h"
#include "filters/stages.h"
#include "filters/usage.h"

/* The columns that a `where` can name, when it is tried on the names of a member's folders. Those
 * of the folders come first, so that the list can grow with the tables' own. */
struct trial_columns {
    struct arena arena;
    struct schema schema;
    uint32_t partitions;
};

struct folder {
    struct source source;
    struct plan *plan;
    const struct target *target;
    struct table_entry **members; /* those of the target that are not left out */
    size_t next, end;
    struct schema schema; /* a column's slot is its position */
    bool all_lines;
    bool is_pinned; /* by a count or a version, so members may not even grow */
    struct hints hints;
    struct members read;
    struct union_map map;
    uint64_t *rows; /* by member, once counted */

    struct arena arena; /* the open member's */
    struct scan *scan;  /* or NULL */
};

static struct folder *folder_of(struct source *source)
{
    return CONTAINER_OF(source, struct folder, source);
}

static void close_member(void *object)
{
    struct folder *folder = object;
    arena_free(&folder->arena);
    folder->scan = NULL;
}

static int open_member(struct folder *folder, size_t number, struct job *job, struct error *err)
{
    struct table_entry *member = folder->members[number];
    close_member(folder);
    int rc = job_yield(job, err);
    if (rc)
        return rc;
    struct stamp planned = member->stamp;
    rc = scan_new(folder->plan, folder->target, &folder->arena, member, job, &folder->scan, err);
    if (rc == ENOENT || (!rc && folder->is_pinned && !stamp_equal(&planned, &member->stamp)))
        return fail_changed(err);
    return rc ? fail_within(err, "%s", text_shown(text_of(member->path)).string) : 0;
}

static int add_columns(struct folder *folder, const char *path, struct error *err)
{
    struct scan *scan = folder->scan;
    scan_add_notes(scan, path, folder->plan);
    int rc = union_add(&folder->schema, &folder->plan->arena, scan, err);
    return rc ? rc : usage_add_member(folder->plan, &folder->read, &folder->schema, scan, err);
}

struct partition_zones {
    struct zone_source source;
    const struct constant *constants;
    uint32_t count;
};

static const struct zone *zone_at(const struct zone_source *source, uint32_t slot)
{
    const struct partition_zones *zones = CONTAINER_OF(source, struct partition_zones, source);
    return slot < zones->count && zones->constants[slot].cell.len &&
                   !cell_is_missing_word(zones->constants[slot].cell)
               ? &zones->constants[slot].zone
               : NULL;
}

/* Those of the member's folders that no table has as a column of its own. */
static int list_partitions(const struct folder *folder, const struct table_entry *member,
                           struct arena *arena, struct schema *partitions, struct error *err)
{
    struct schema all = {0};
    int rc = union_add_partitions(&all, arena, member, err);
    for (uint32_t c = 0; !rc && c < all.count; c++)
        if (!schema_find(&folder->schema, text_of(all.fields[c].name)))
            rc = schema_add(partitions, arena, all.fields[c].name, partitions->count, err);
    return rc;
}

static int update_trial(struct trial_columns *trial, const struct schema *partitions,
                        const struct schema *own, struct error *err)
{
    struct schema *schema = &trial->schema;
    bool is_alike = trial->partitions == partitions->count && schema->count >= partitions->count;
    for (uint32_t c = 0; is_alike && c < partitions->count; c++)
        is_alike = strcmp(schema->fields[c].name, partitions->fields[c].name) == 0;
    if (!is_alike) {
        arena_free(&trial->arena);
        *trial = (struct trial_columns){.partitions = partitions->count};
    }
    int rc = 0;
    for (uint32_t c; !rc && (c = schema->count) < partitions->count + own->count;) {
        const char *name = c < partitions->count
                               ? arena_string(&trial->arena, partitions->fields[c].name)
                               : own->fields[c - partitions->count].name;
        rc = schema_add(schema, &trial->arena, name, c, err);
    }
    return rc;
}

/* False if the names of the folders above it fail a `where` of the folder's own query. Such a
 * member is never opened, so it is not indexed either. Any mistake is left for the plan to find. */
static bool may_match(const struct folder *folder, struct trial_columns *trial,
                      const struct table_entry *member)
{
    const struct query *query = &folder->target->query;
    if (!member->spec.partition_count || folder->all_lines || !query_filters_source(query))
        return true;
    struct arena scratch = {0};
    struct schema partitions = {0};
    struct partition_zones zones = {.source.zone_at = zone_at};
    struct expr_scope scope = {.schema = &trial->schema,
                               .in_policy = folder->target->in_policy,
                               .today = folder->plan->reader->today};
    struct error ignored;
    int rc = list_partitions(folder, member, &scratch, &partitions, &ignored);
    if (!rc && !(rc = update_trial(trial, &partitions, &folder->schema, &ignored)))
        rc = union_constants(&partitions, member, &scratch, &zones.constants, &ignored);
    zones.count = partitions.count;
    bool may = true;
    for (size_t i = 0; !rc && may && i < query->where.count; i++) {
        struct expr *condition;
        may = expr_parse_condition(&scratch, query->where.items[i], &scope, &condition, &ignored) ||
              expr_may_pass(condition, &zones.source);
    }
    arena_free(&scratch);
    return may;
}

enum member_kind { UNOPENED, PLAIN_LINES, REAL_TABLE };

/* What plain lines have added is taken back at the first real table. */
static int survey_member(struct folder *folder, size_t number, size_t notes, uint8_t *kind,
                         struct error *err)
{
    int rc = open_member(folder, number, folder->plan->job, err);
    if (rc)
        return rc;
    if (folder->all_lines && scan_is_real_table(folder->scan)) {
        folder->all_lines = false;
        folder->schema = (struct schema){0};
        folder->read = (struct members){0};
        folder->plan->notes.len = notes;
    }
    *kind = folder->scan->facts->is_lines ? PLAIN_LINES : REAL_TABLE;
    return *kind == REAL_TABLE || folder->all_lines
               ? add_columns(folder, folder->members[number]->path, err)
               : 0;
}

/* Opens each member once at most. A new column can change what a bare word in a condition means, so
 * those that were passed by are then judged again. */
static int survey_members(struct folder *folder, struct error *err)
{
    struct plan *plan = folder->plan;
    size_t notes = plan->notes.len, kept = 0;
    struct trial_columns trial = {0};
    uint8_t *kinds = ARENA_NEW(&plan->arena, uint8_t, folder->end);
    int rc = kinds ? 0 : fail_memory(err);
    for (size_t i = 0; i < folder->end; i++)
        folder->members[i] = &folder->target->tables[i];
    for (uint32_t known = UINT32_MAX; !rc && known != folder->schema.count;) {
        known = folder->schema.count;
        for (size_t i = 0; !rc && i < folder->end; i++)
            if (kinds[i] == UNOPENED && may_match(folder, &trial, folder->members[i]))
                rc = survey_member(folder, i, notes, &kinds[i], err);
    }
    arena_free(&trial.arena);
    close_member(folder);
    for (size_t i = 0; !rc && i < folder->end; i++) {
        if (kinds[i] == PLAIN_LINES && !folder->all_lines)
            scan_note_left_out(folder->members[i]->path, plan);
        else if (folder->schema.count)
            rc = union_add_partitions(&folder->schema, &plan->arena, folder->members[i], err);
        if (kinds[i] == REAL_TABLE || folder->all_lines)
            folder->members[kept++] = folder->members[i];
    }
    folder->end = kept;
    return rc ? rc
              : catalog_note_unread(plan->reader, &folder->target->auths, folder->target->path,
                                    &plan->notes, err);
}

static int start_member(struct folder *folder, struct job *job, struct error *err)
{
    const char *stranger;
    int rc = open_member(folder, folder->next++, job, err);
    if (rc || (rc = union_rebind(&folder->map, &folder->schema, &folder->hints, folder->scan,
                                 &stranger, err)))
        return rc;
    return stranger ? fail_changed(err) : 0;
}

static int refill(struct source *source, struct job *job, enum supply *supply, struct error *err)
{
    struct folder *folder = folder_of(source);
    *supply = SUPPLY_ENDED;
    int rc =
        folder->scan ? folder->scan->source.refill(&folder->scan->source, job, supply, err) : 0;
    if (rc || *supply != SUPPLY_ENDED)
        return rc;
    close_member(folder);
    if (folder->next == folder->end)
        return 0;
    *supply = SUPPLY_READY;
    return start_member(folder, job, err);
}

static bool claim(struct source *source, struct task *task)
{
    struct source *member = &folder_of(source)->scan->source;
    return member->claim(member, task);
}

static int fill(struct source *source, const struct pipeline *pipeline, struct task *task,
                struct error *err)
{
    struct source *member = &folder_of(source)->scan->source;
    return member->fill(member, pipeline, task, err);
}

static int hint(struct source *source, const struct expr *condition, struct error *err)
{
    return hints_add(&folder_of(source)->hints, &folder_of(source)->plan->arena, condition, err);
}

static int count(struct source *source, struct job *job, uint64_t *rows, struct error *err)
{
    struct folder *folder = folder_of(source);
    if (!(folder->rows = ARENA_NEW(&folder->plan->arena, uint64_t, folder->end)))
        return fail_memory(err);
    int rc = 0;
    *rows = 0;
    folder->is_pinned = true;
    for (size_t i = 0; !rc && i < folder->end; i++) {
        if (!(rc = open_member(folder, i, job, err)))
            rc = folder->scan->source.count(&folder->scan->source, job, &folder->rows[i], err);
        *rows += folder->rows[i];
    }
    close_member(folder);
    return rc;
}

static int narrow(struct source *source, struct job *job, uint64_t first, uint64_t *left_out,
                  struct error *err)
{
    struct folder *folder = folder_of(source);
    uint64_t before = 0, rows;
    while (folder->next < folder->end && before + folder->rows[folder->next] <= first)
        before += folder->rows[folder->next++];
    *left_out = 0;
    int rc = folder->next < folder->end ? start_member(folder, job, err) : 0;
    struct source *member = !rc && folder->scan ? &folder->scan->source : NULL;
    if (member && !(rc = member->count(member, job, &rows, err)))
        rc = member->narrow(member, job, first - before, left_out, err);
    *left_out += before;
    return rc;
}

int folder_open(struct plan *plan, const struct target *target, struct pipeline **pipeline,
                struct error *err)
{
    struct folder *folder = ARENA_NEW(&plan->arena, struct folder, 1);
    if (!folder)
        return fail_memory(err);
    *folder = (struct folder){
        .source = {refill, claim, fill, hint, count, narrow, SCAN_PRODUCER, .replays = false},
        .plan = plan,
        .target = target,
        .members = ARENA_NEW(&plan->arena, struct table_entry *, target->table_count),
        .end = target->table_count,
        .map.arena = &plan->arena,
        .all_lines = true,
        .is_pinned = plan->request.target.query.version != NULL};
    int rc =
        folder->members ? arena_defer(&plan->arena, close_member, folder, err) : fail_memory(err);
    if (!rc)
        rc = survey_members(folder, err);
    if (rc || (rc = pipeline_open(&plan->arena, plan->labels, &folder->source, folder->schema.count,
                                  pipeline, err)))
        return rc;
    (*pipeline)->schema = folder->schema;
    (*pipeline)->is_lines = folder->all_lines;
    plan_step(plan, "read the %zu tables in %s as one, keeping the rows and cells that you may see",
              folder->end, *target->path ? target->path : "the mount");
    return usage_add_source(plan, *pipeline, &folder->read, err);
}
