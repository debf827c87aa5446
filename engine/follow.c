/* The source that reads a table or a folder as it grows.
 *
 * It works in sweeps, one for each time that its bell has rung. A sweep reads each file that has
 * changed, as far as it reached when its turn came, through the same scan and gate as any table. */
#include "base/util.h"
#include "engine/access.h"
#include "engine/tail_survey.h"
#include "filters/stages.h"
#include "filters/usage.h"

struct follower {
    struct source source;
    struct bell bell;
    atomic_bool has_rung;
    struct tails tails;
    struct tail_survey survey;
    struct schema schema; /* a column's slot is its position */
    bool all_lines;
    struct hints hints;
    const struct pipeline *pipeline;
    struct tail *tail; /* whose turn it is; NULL between sweeps */
    bool has_begun;    /* that turn */

    struct arena arena; /* the open scan's */
    struct scan *scan;  /* or NULL */
};

static struct follower *follower_of(struct source *source)
{
    return CONTAINER_OF(source, struct follower, source);
}

static void ring(struct bell *bell)
{
    struct follower *follower = CONTAINER_OF(bell, struct follower, bell);
    struct bell *outer = follower->tails.plan->bell;
    follower->has_rung = true;
    outer->ring(outer);
}

static void close_scan(struct follower *follower)
{
    arena_free(&follower->arena);
    follower->scan = NULL;
}

static void close_follower(void *object)
{
    struct follower *follower = object;
    close_scan(follower);
    tail_survey_close(&follower->survey);
    tails_close(&follower->tails);
}

static int begin_turn(struct follower *follower, struct tail *tail, struct job *job,
                      struct error *err)
{
    bool is_at_top, uses_index;
    int rc = tail->is_due ? tails_wake(&follower->tails, tail, err) : 0;
    if (rc || !tail->is_due || (rc = growing_look(tail->growing, &is_at_top, err)) ||
        (rc = tails_vouch(&follower->tails, tail, err)) || !tail->is_due)
        return rc;
    if (is_at_top)
        tail->told.len = 0;
    rc = growing_use_index(tail->growing, job, &uses_index, err);
    return rc || !uses_index ? rc : tails_vouch(&follower->tails, tail, err);
}

/* Opens a scan over the tail's next rows, if it has any. */
static int next_scan(struct follower *follower, struct tail *tail, struct job *job,
                     struct error *err)
{
    struct plan *plan = follower->tails.plan;
    const struct opened *table = NULL;
    int rc;
    do {
        if (!(rc = job_yield(job, err)) && !follower->has_begun)
            rc = begin_turn(follower, tail, job, err);
        if (!rc && tail->is_due)
            rc = growing_next(tail->growing, tail->is_last, &follower->arena, job, &table, err);
        follower->has_begun = rc != SOURCE_CHANGED;
    } while (!follower->has_begun);
    if (!rc && table &&
        !(rc = scan_over(plan, table, follower->tails.target, &follower->arena, &tail->entry, job,
                         &follower->scan, err)))
        plan->hides |= follower->scan->facts->may_hide;
    if (rc && (follower->tails.target->kind == TARGET_FOLDER || tail->is_gone))
        return fail_within(err, "%s", text_shown(text_of(tail->entry.path)).string);
    return rc;
}

static void end_turn(struct follower *follower)
{
    tails_rest(&follower->tails, follower->tail);
    follower->tail = follower->tail->next_due;
    follower->has_begun = false;
}

static bool has_no_known_column(const struct scan *scan)
{
    for (uint32_t slot = 0; slot < scan->slots; slot++)
        if (scan->fields[slot] != NO_FIELD)
            return false;
    return true;
}

/* Of the lines after `from`, keeps those that have not been told. */
static void drop_old_notes(struct buf *notes, size_t from, struct buf *told)
{
    size_t had = told->len;
    for (size_t at = from, len; at < notes->len; at += len) {
        const char *line = notes->data + at, *end = memchr(line, '\n', notes->len - at);
        len = end ? (size_t)(end - line) + 1 : notes->len - at;
        if (!had || !memmem(told->data, had, line, len))
            buf_add(told, line, len);
    }
    notes->len = from;
    if (told->len > had)
        buf_add(notes, told->data + had, told->len - had);
}

/* Whether the scan has a name or columns that the audit log has not had for its file. */
static bool take_news(struct tail *tail, const struct scan *scan)
{
    struct digester digester;
    digest_begin(&digester);
    digest_add_string(&digester, tail->entry.path);
    for (uint32_t i = 0; i < scan->facts->schema.count; i++)
        digest_add_string(&digester, scan->facts->schema.fields[i].name);
    struct digest before = tail->logged;
    tail->logged = digest_end(&digester);
    return !digest_equal(&before, &tail->logged);
}

static int log_newcomer(struct follower *follower, struct job *job, struct error *err)
{
    struct plan *plan = follower->tails.plan;
    if (!plan->usage || !take_news(follower->tail, follower->scan))
        return 0;
    struct audit_reads *reads = NULL;
    int rc = usage_of_newcomer(follower->scan, follower->pipeline, &follower->schema, &reads, err);
    if (!rc)
        rc = access_log_more(plan, reads, job, err);
    audit_reads_release(reads);
    return rc;
}

static bool is_left_out(const struct follower *follower, const struct scan *scan)
{
    return follower->tails.target->kind == TARGET_FOLDER && !follower->all_lines &&
           scan->facts->is_lines;
}

static int leave_out(struct follower *follower, struct error *err)
{
    struct plan *plan = follower->tails.plan;
    size_t from = plan->notes.len;
    close_scan(follower);
    scan_note_left_out(follower->tail->entry.path, plan);
    drop_old_notes(&plan->notes, from, &follower->tail->told);
    return buf_check(&follower->tail->told, err);
}

/* The header is long gone, so a later file's new columns have no place. */
static int bind_scan(struct follower *follower, struct error *err)
{
    struct plan *plan = follower->tails.plan;
    struct tail *tail = follower->tail;
    struct scan *scan = follower->scan;
    struct shown name = text_shown(text_of(tail->entry.path));
    const char *stranger;
    int rc = union_bind(&follower->schema, &follower->hints, scan, &stranger, err);
    /* A header may prove to be a title, so a row is awaited; but a hidden one must cause nothing.
     */
    if (rc || scan->facts->is_empty)
        return rc;
    if (stranger && !scan->facts->is_keyed && has_no_known_column(scan))
        return fail(err, EIO, "%s now has none of the view's columns; open it again", name.string);
    size_t from = plan->notes.len;
    if (stranger)
        buf_printf(&plan->notes, "%s has new columns, such as '%s', which are left out\n",
                   name.string, text_shown(text_of(stranger)).string);
    scan_add_notes(scan, follower->tails.target->kind == TARGET_FOLDER ? tail->entry.path : NULL,
                   plan);
    drop_old_notes(&plan->notes, from, &tail->told);
    return buf_check(&tail->told, err);
}

static int refill(struct source *source, struct job *job, enum supply *supply, struct error *err)
{
    struct follower *follower = follower_of(source);
    int rc = 0;
    if (!follower->tail && atomic_exchange(&follower->has_rung, false) &&
        !(rc = tail_survey_changes(&follower->survey, err)))
        follower->tail = follower->tails.first_due;
    while (!rc && follower->tail) {
        if (follower->scan && secure_has_more(follower->scan->secure)) {
            *supply = SUPPLY_READY;
            return 0;
        }
        close_scan(follower);
        if ((rc = next_scan(follower, follower->tail, job, err)))
            return rc;
        if (!follower->scan)
            end_turn(follower);
        else if (is_left_out(follower, follower->scan))
            rc = leave_out(follower, err);
        else if (!(rc = bind_scan(follower, err)))
            rc = log_newcomer(follower, job, err);
    }
    *supply = SUPPLY_WAIT;
    if (follower->has_rung) /* that may have been during an earlier read */
        ring(&follower->bell);
    return rc;
}

static bool claim(struct source *source, struct task *task)
{
    struct source *scan = &follower_of(source)->scan->source;
    return scan->claim(scan, task);
}

static int fill(struct source *source, const struct pipeline *pipeline, struct task *task,
                struct error *err)
{
    struct source *scan = &follower_of(source)->scan->source;
    return scan->fill(scan, pipeline, task, err);
}

static int hint(struct source *source, const struct expr *condition, struct error *err)
{
    struct follower *follower = follower_of(source);
    return hints_add(&follower->hints, &follower->tails.plan->arena, condition, err);
}

/* Reads each file's header, and leaves it at its top again. */
static int learn_columns(struct follower *follower, label_id *label, struct members *members,
                         struct error *err)
{
    struct plan *plan = follower->tails.plan;
    int rc = tail_survey_all(&follower->survey, err);
    for (follower->tail = follower->tails.first_due; !rc && follower->tail; end_turn(follower)) {
        struct tail *tail = follower->tail;
        rc = next_scan(follower, tail, plan->job, err);
        struct scan *scan = rc ? NULL : follower->scan;
        if (scan && follower->all_lines && scan_is_real_table(scan)) {
            follower->all_lines = false;
            follower->schema = (struct schema){0};
            *members = (struct members){0};
        }
        if (scan && !is_left_out(follower, scan)) {
            if (plan->labels && follower->tails.target->kind == TARGET_TABLE)
                *label = secure_table_label(scan->secure, plan->labels);
            rc = union_add(&follower->schema, &plan->arena, scan, err);
            if (!rc && plan->usage && take_news(tail, scan))
                rc = usage_add_member(plan, members, &follower->schema, scan, err);
        }
        close_scan(follower);
        growing_rewind(tail->growing);
    }
    follower->survey.must_be_whole = true; /* so that the first sweep has them all */
    if (!rc && follower->schema.count == 0)
        return fail(err, NO_HEADER_YET, "there is no header yet");
    for (const struct tail *tail = follower->tails.first_due; !rc && tail; tail = tail->next_due)
        if (follower->tails.target->kind == TARGET_FOLDER)
            rc = union_add_partitions(&follower->schema, &plan->arena, &tail->entry, err);
    return rc;
}

int follow_open(struct plan *plan, const struct target *target, struct pipeline **pipeline,
                struct error *err)
{
    struct follower *follower = ARENA_NEW(&plan->arena, struct follower, 1);
    if (!follower)
        return fail_memory(err);
    *follower =
        (struct follower){.source = {.refill = refill,
                                     .claim = claim,
                                     .fill = fill,
                                     .hint = hint,
                                     .producer = SCAN_PRODUCER},
                          .bell = {ring},
                          .has_rung = true,
                          .tails = {.plan = plan, .target = target, .inbox = {&follower->bell}},
                          .survey = {&follower->tails},
                          .all_lines = true};
    label_id label = LABEL_PUBLIC;
    struct members members = {0};
    int rc = arena_defer(&plan->arena, close_follower, follower, err);
    if (rc || (rc = learn_columns(follower, &label, &members, err)) ||
        (rc = pipeline_open(&plan->arena, plan->labels, &follower->source, follower->schema.count,
                            pipeline, err)))
        return rc;
    follower->pipeline = *pipeline;
    (*pipeline)->schema = follower->schema;
    (*pipeline)->is_lines = follower->all_lines;
    (*pipeline)->label = label;
    plan_step(plan, "follow %s as it grows, keeping the rows and cells that you may see",
              *target->path ? target->path : "the mount");
    return usage_add_source(plan, *pipeline, &members, err);
}
