#include "filters/types.h"

#include "base/profile.h"
#include "base/util.h"
#include "filters/record.h"

int types_note_origin(struct pipeline *pipeline, const struct plan_node *node, struct error *err)
{
    struct schema *schema = &pipeline->schema;
    /* A source's may be shared, but any other operator's new columns are its own. */
    if (!node->input && schema_copy(schema, pipeline->arena, err))
        return ENOMEM;
    for (struct field *field = schema->fields; field && field < schema->fields + schema->count;
         field++)
        if (!field->origin.node)
            field->origin = (struct column_origin){node, (uint32_t)(field - schema->fields)};
    return 0;
}

void types_forget_origins(struct schema *schema)
{
    for (uint32_t c = 0; c < schema->count; c++)
        schema->fields[c].origin.node = NULL;
}

struct type_survey {
    struct stage stage;
    struct pipeline *pipeline;
    uint32_t slot;
    pthread_mutex_t lock; /* guards the profile */
    struct profile profile;
};

static int survey_batch(struct stage *stage, struct task *task, struct error *err)
{
    struct type_survey *survey = CONTAINER_OF(stage, struct type_survey, stage);
    const struct column *column;
    struct profile own = {0};
    int rc = batch_column(&task->batch, survey->slot, &column, err);
    if (rc)
        return rc;
    profile_add(&own, column->cells, task->batch.rows, task->batch.count);
    pthread_mutex_lock(&survey->lock);
    profile_merge(&survey->profile, &own);
    if (profile_is_text(&survey->profile))
        survey->pipeline->pause_at = 1;
    pthread_mutex_unlock(&survey->lock);
    return 0;
}

/* A view that follows has the types of the rows that are there now. */
static int survey_twin(struct plan *twin, const struct field *field, struct type_survey *survey,
                       struct error *err)
{
    const struct request original = twin->request;
    int rc = request_copy(&twin->request, &twin->arena, &original, err);
    for (unsigned i = 0; !rc && i < twin->request.bound_count; i++)
        twin->request.bound[i]->follows = twin->request.bound[i]->tracks_labels = false;
    twin->usage = NULL;
    if (rc || (rc = plan_wire(twin, field->origin.node, &survey->pipeline, err)))
        return rc;
    struct pipeline *pipeline = survey->pipeline;
    if (field->origin.position >= pipeline->schema.count)
        return fail_changed(err);
    pipeline->used[survey->slot = pipeline->schema.fields[field->origin.position].slot] = true;
    pipeline_add_stage(pipeline, &survey->stage);
    while (!rc && !pipeline->ended && !profile_is_text(&survey->profile))
        rc = pipeline_run(pipeline, twin->job, err);
    return profile_is_text(&survey->profile) ? 0 : rc;
}

static const struct field *field_in(const struct pipeline *pipeline, uint32_t slot)
{
    for (uint32_t c = 0; c < pipeline->schema.count; c++)
        if (pipeline->schema.fields[c].slot == slot && pipeline->schema.fields[c].origin.node)
            return &pipeline->schema.fields[c];
    return NULL;
}

/* What a plan has found of one column. */
struct known_type {
    struct known_type *next;
    struct column_origin origin;
    enum column_kind kind;
    bool has_words;
};

/* A cell that cannot be read is left to the view itself, which may never come to it. */
static int survey_column(struct plan *plan, const struct field *field, struct known_type *known,
                         struct error *err)
{
    struct type_survey survey = {.stage = {.run = survey_batch, .takes_deferred_errors = true},
                                 .lock = PTHREAD_MUTEX_INITIALIZER};
    struct plan *twin;
    int rc = plan_nest(plan, &twin, err);
    if (rc)
        return rc;
    twin->types = known->next;
    rc = survey_twin(twin, field, &survey, err);
    plan_close(twin);
    known->kind = rc ? COLUMN_TEXT : profile_type(&survey.profile, field->type).kind;
    known->has_words = survey.profile.words || plan->target->follows;
    return rc == EINVAL || (rc == EIO && plan->target->follows) ? 0 : rc;
}

static int find_type(struct plan *plan, const struct pipeline *pipeline, uint32_t slot,
                     const struct known_type **found, struct error *err)
{
    static const struct known_type TEXT = {.kind = COLUMN_TEXT};
    const struct field *field = field_in(pipeline, slot);
    if (!field || field->type.kind == COLUMN_TEXT)
        return *found = &TEXT, 0;
    for (*found = plan->types; *found; *found = (*found)->next)
        if ((*found)->origin.node == field->origin.node &&
            (*found)->origin.position == field->origin.position)
            return 0;
    struct known_type *known = ARENA_NEW(&plan->arena, struct known_type, 1);
    if (!known)
        return fail_memory(err);
    *known = (struct known_type){plan->types, .origin = field->origin};
    *found = plan->types = known;
    return survey_column(plan, field, known, err);
}

struct wordless {
    struct producer producer;
    uint32_t of;
};

static int drop_words(const struct producer *producer, struct batch *batch, uint32_t slot,
                      struct column *column, struct error *err)
{
    (void)slot;
    const struct column *whole;
    int rc =
        batch_column(batch, CONTAINER_OF(producer, struct wordless, producer)->of, &whole, err);
    for (uint32_t i = 0; !rc && i < batch->count; i++) {
        const struct cell cell = whole->cells[batch->rows[i]];
        column->cells[batch->rows[i]] = cell_is_missing_word(cell) ? EMPTY_CELL : cell;
    }
    column->labels = whole->labels;
    return rc;
}

int types_without_words(struct plan *plan, struct pipeline *pipeline, uint32_t *slot,
                        struct error *err)
{
    const struct known_type *known;
    int rc = find_type(plan, pipeline, *slot, &known, err);
    if (rc || known->kind == COLUMN_TEXT || !known->has_words)
        return rc;
    struct wordless *wordless = ARENA_NEW(pipeline->arena, struct wordless, 1);
    if (!wordless)
        return fail_memory(err);
    *wordless = (struct wordless){{drop_words, .may_fault = true}, *slot};
    pipeline->used[*slot] = true;
    return pipeline_add_slot(pipeline, &wordless->producer, slot, err);
}

uint32_t types_slot_with_words(const struct pipeline *pipeline, uint32_t slot)
{
    const struct producer *producer = pipeline->producers[slot];
    return producer->make == drop_words ? CONTAINER_OF(producer, struct wordless, producer)->of
                                        : slot;
}

static int ask_kind(const struct typist *typist, uint32_t slot, enum column_kind *kind,
                    struct error *err)
{
    const struct known_type *known;
    int rc = find_type(typist->plan, typist->pipeline, slot, &known, err);
    *kind = rc ? COLUMN_TEXT : known->kind;
    return rc;
}

static int ask_without_words(const struct typist *typist, uint32_t *slot, struct error *err)
{
    return types_without_words(typist->plan, typist->pipeline, slot, err);
}

struct typist types_of(struct plan *plan, struct pipeline *pipeline)
{
    return (struct typist){ask_kind, ask_without_words, plan, pipeline};
}
