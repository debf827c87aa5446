#include "filters/usage.h"

#include <stdlib.h>

#include "policy/policy.h"

/* Beyond this many pairs of a table and a column, a folder's columns are listed once for all. */
enum { MOST_PAIRS = 65536 };

struct member {
    const char *path;
    const char *linked;    /* the table that it is a link to, or NULL */
    const uint32_t *slots; /* of its columns, in order; NULL if it has every one */
    uint32_t slot_count;
};

struct source_use {
    struct source_use *next;
    const char *path;
    const struct pipeline *pipeline;
    struct schema schema;
    struct members members;
    const char *label; /* in place of all those, from a process */
    bool is_disregarded;
};

struct carry {
    struct carry *next; /* an earlier one */
    struct pipeline *from;
    const struct pipeline *to;
    const uint32_t *slots;
    uint32_t first, count;
};

struct usage {
    struct arena *arena;
    struct source_use *sources;
    struct carry *carries;
    bool traces;
};

static int begin(struct plan *plan, bool traces, struct error *err)
{
    if (!(plan->usage = ARENA_NEW(&plan->arena, struct usage, 1)))
        return fail_memory(err);
    *plan->usage = (struct usage){&plan->arena, .traces = traces};
    return 0;
}

int usage_open(struct plan *plan, struct error *err)
{
    return plan->reader->policy->audit ? begin(plan, false, err) : 0;
}

int usage_open_trace(struct plan *plan, struct error *err)
{
    return begin(plan, true, err);
}

bool usage_traces(const struct plan *plan)
{
    return plan->usage && plan->usage->traces;
}

static int name_member(const struct table_entry *entry, struct arena *arena, struct member *member,
                       struct error *err)
{
    struct text served = {entry->file, entry->is_raw ? strlen(entry->file)
                                                     : catalog_unpacked_length(entry->file)};
    bool is_link = !text_equal(served, text_of(entry->path));
    *member =
        (struct member){.path = arena_string(arena, entry->path),
                        .linked = is_link ? arena_copy(arena, served.data, served.len) : NULL};
    return member->path && (!is_link || member->linked) ? 0 : fail_memory(err);
}

static int by_slot(const void *left, const void *right)
{
    const uint32_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

/* A folder's tables mostly have the same columns, and then share one list. */
static int make_member(const struct scan *scan, const struct schema *all,
                       const struct member *previous, struct arena *arena, struct member *member,
                       struct error *err)
{
    int rc = name_member(scan->entry, arena, member, err);
    if (rc || !all)
        return rc;
    const struct schema *own = &scan->facts->schema;
    uint32_t *slots = arena_alloc(scan->arena, own->count * sizeof *slots);
    if (!slots)
        return fail_memory(err);
    for (uint32_t i = 0; i < own->count; i++) {
        const struct field *column = schema_find_near(all, own->fields[i].name, i);
        if (column)
            slots[member->slot_count++] = column->slot;
    }
    qsort(slots, member->slot_count, sizeof *slots, by_slot);
    const size_t size = member->slot_count * sizeof *slots;
    const bool is_alike = previous && previous->slots &&
                          previous->slot_count == member->slot_count &&
                          memcmp(previous->slots, slots, size) == 0;
    member->slots = is_alike ? previous->slots : (const void *)arena_copy(arena, slots, size);
    return member->slots ? 0 : fail_memory(err);
}

int usage_add_member(struct plan *plan, struct members *members, const struct schema *all,
                     struct scan *scan, struct error *err)
{
    if (!plan->usage)
        return 0;
    struct arena *arena = plan->usage->arena;
    if (!(members->items =
              arena_extend(arena, members->items, members->count, sizeof *members->items)))
        return fail_memory(err);
    struct member *member = &members->items[members->count++];
    return make_member(scan, all, member == members->items ? NULL : member - 1, arena, member, err);
}

int usage_add_source(struct plan *plan, const struct pipeline *pipeline,
                     const struct members *members, struct error *err)
{
    struct usage *usage = plan->usage;
    if (!usage)
        return 0;
    struct source_use *source = ARENA_NEW(usage->arena, struct source_use, 1);
    if (!source)
        return fail_memory(err);
    *source = (struct source_use){usage->sources, plan->target->path, pipeline, pipeline->schema,
                                  .members = *members};
    usage->sources = source;
    return 0;
}

int usage_carry(struct plan *plan, struct pipeline *from, const uint32_t *slots,
                const struct pipeline *to, uint32_t first, uint32_t count, struct error *err)
{
    struct usage *usage = plan->usage;
    if (!usage)
        return 0;
    struct carry *carry = ARENA_NEW(usage->arena, struct carry, 1);
    const void *copy = slots ? arena_copy(usage->arena, slots, count * sizeof *slots) : NULL;
    if (!carry || (slots && !copy))
        return fail_memory(err);
    *carry = (struct carry){usage->carries, from, to, copy, first, count};
    usage->carries = carry;
    return 0;
}

/* The stages do the same when they first run, which is too late for a stream's line. */
static void carry_back(const struct usage *usage)
{
    for (const struct carry *carry = usage->carries; carry; carry = carry->next)
        for (uint32_t i = 0; i < carry->count; i++)
            if (carry->to->used[carry->first + i])
                carry->from->used[carry->slots ? carry->slots[i] : carry->first + i] = true;
}

static void list_table(struct audit_lists *lists, const struct member *member)
{
    audit_list_table(lists, member->path);
    if (member->linked)
        audit_list_table(lists, member->linked);
}

static void list_columns(struct audit_lists *lists, const struct member *member,
                         const struct schema *used)
{
    for (uint32_t i = 0; i < used->count; i++) {
        const struct field *field = &used->fields[i];
        if (member->slots &&
            !bsearch(&field->slot, member->slots, member->slot_count, sizeof field->slot, by_slot))
            continue;
        audit_list_column(lists, member->path, field->name);
        if (member->linked)
            audit_list_column(lists, member->linked, field->name);
    }
}

static int list_source(struct audit_lists *lists, const struct source_use *source,
                       struct error *err)
{
    struct schema used = {0};
    int rc = 0;
    for (uint32_t i = 0; !rc && i < source->schema.count; i++) {
        const struct field *field = &source->schema.fields[i];
        if (source->pipeline->used[field->slot])
            rc = schema_add(&used, &lists->arena, field->name, field->slot, err);
    }
    const struct members *members = &source->members;
    bool is_too_long = members->count * used.count > MOST_PAIRS;
    for (size_t i = 0; !rc && i < members->count; i++) {
        list_table(lists, &members->items[i]);
        if (!is_too_long)
            list_columns(lists, &members->items[i], &used);
    }
    if (rc || !is_too_long)
        return rc;
    const char *all = arena_printf(&lists->arena, "%s%s*", source->path, *source->path ? "/" : "");
    if (!all)
        return fail_memory(err);
    list_columns(lists, &(struct member){.path = all}, &used);
    return 0;
}

static int list_target(struct audit_lists *lists, const struct target *target, struct error *err)
{
    int rc = 0;
    for (size_t i = 0; !rc && i < target->table_count; i++) {
        struct member member;
        if (!(rc = name_member(&target->tables[i], &lists->arena, &member, err)))
            list_table(lists, &member);
    }
    for (size_t i = 0; !rc && target_part(target, i); i++)
        rc = list_target(lists, target_part(target, i), err);
    return rc;
}

static int conclude(struct audit_lists *lists, int rc, struct audit_reads **reads,
                    struct error *err)
{
    if (!rc)
        rc = audit_reads_make(lists, reads, err);
    arena_free(&lists->arena);
    return rc;
}

int usage_finish(struct plan *plan, struct error *err)
{
    if (!plan->usage)
        return 0;
    struct audit_lists lists = {0};
    int rc = list_target(&lists, &plan->request.target, err);
    if (plan->pipeline) {
        carry_back(plan->usage);
        for (const struct source_use *at = plan->usage->sources; !rc && at; at = at->next)
            rc = list_source(&lists, at, err);
    }
    return conclude(&lists, rc, &plan->reads, err);
}

int usage_of_newcomer(const struct scan *scan, const struct pipeline *pipeline,
                      const struct schema *schema, struct audit_reads **reads, struct error *err)
{
    struct audit_lists lists = {0};
    struct member member;
    struct source_use source = {.path = scan->entry->path,
                                .pipeline = pipeline,
                                .schema = *schema,
                                .members = {&member, 1}};
    int rc = make_member(scan, schema, NULL, &lists.arena, &member, err);
    return conclude(&lists, rc ? rc : list_source(&lists, &source, err), reads, err);
}

int usage_of_request(const struct request *request, struct audit_reads **reads, struct error *err)
{
    struct audit_lists lists = {.lacks_columns = true};
    return conclude(&lists, list_target(&lists, &request->target, err), reads, err);
}

int usage_add_label(struct plan *plan, const char *label, struct error *err)
{
    struct usage *usage = plan->usage;
    struct source_use *use = ARENA_NEW(usage->arena, struct source_use, 1);
    if (!use)
        return fail_memory(err);
    *use = (struct source_use){usage->sources, .label = label};
    usage->sources = use;
    return 0;
}

struct source_use *usage_latest(const struct plan *plan)
{
    return plan->usage ? plan->usage->sources : NULL;
}

void usage_disregard(struct source_use *latest, const struct source_use *earlier)
{
    for (; latest != earlier; latest = latest->next)
        latest->is_disregarded = true;
}

static int report_member(const struct source_use *source, const struct member *member,
                         const struct tracer *tracer, struct error *err)
{
    int rc = tracer->column(tracer->context, member->path, NULL, err);
    for (uint32_t i = 0; !rc && i < source->schema.count; i++)
        if (source->pipeline->used[source->schema.fields[i].slot])
            rc = tracer->column(tracer->context, member->path, source->schema.fields[i].name, err);
    return rc;
}

int usage_report(const struct plan *plan, const struct tracer *tracer, struct error *err)
{
    int rc = 0;
    carry_back(plan->usage);
    for (const struct source_use *at = plan->usage->sources; !rc && at; at = at->next) {
        if (!at->is_disregarded && at->label)
            rc = tracer->label(tracer->context, at->label, err);
        for (size_t i = 0; !rc && !at->is_disregarded && i < at->members.count; i++)
            rc = report_member(at, &at->members.items[i], tracer, err);
    }
    return rc;
}
