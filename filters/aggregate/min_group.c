#include "filters/aggregate/min_group.h"

#include "base/profile.h"
#include "base/util.h"
#include "filters/stages.h"
#include "filters/types.h"

/* Makes the subject of each row that an aggregate takes a value from; else an empty cell. */
struct contributors {
    struct producer producer;
    uint32_t subject; /* a slot */
    struct aggregate of;
};

static bool takes_text(const struct aggregate_kind *kind)
{
    return kind == &AGGREGATE_MIN || kind == &AGGREGATE_MAX;
}

static bool contributes(const struct aggregate *of, struct cell cell)
{
    const struct aggregate_kind *kind = of->kind;
    struct number number;
    if (!cell.text || cell_is_null(cell) || cell_fault(cell))
        return false;
    if (kind == &AGGREGATE_COUNT || kind == &AGGREGATE_COUNT_DISTINCT)
        return true;
    if (kind == &AGGREGATE_FIRST || kind == &AGGREGATE_LAST)
        return !cell_is_missing_word(cell);
    if (kind == &AGGREGATE_CORR)
        return correlation_takes(cell);
    if (!takes_text(kind))
        return number_read(cell, &number) == READOUT_OK;
    struct reading reading;
    reading_of(cell, &reading);
    if (reading.kind == READING_TEXT)
        return !of->may_be_none;
    return reading.kind != READING_MISSING && !reading.is_in_doubt;
}

static int find_contributors(const struct producer *producer, struct batch *batch, uint32_t slot,
                             struct column *column, struct error *err)
{
    (void)slot;
    const struct contributors *self = CONTAINER_OF(producer, struct contributors, producer);
    const struct column *subjects = NULL, *values = NULL;
    int rc = batch_column(batch, self->subject, &subjects, err);
    if (!rc && self->of.slot != NO_SLOT)
        rc = batch_column(batch, self->of.slot, &values, err);
    for (uint32_t i = 0; !rc && i < batch->count; i++) {
        uint32_t row = batch->rows[i];
        struct text subject = text_trim(cell_text(subjects->cells[row]));
        bool counts = !cell_is_null(subjects->cells[row]) &&
                      (!values || contributes(&self->of, values->cells[row]));
        column->cells[row] =
            counts ? (struct cell){subject.data, (uint32_t)subject.len, 0} : EMPTY_CELL;
    }
    return rc;
}

static int append_count(struct pipeline *input, struct group_layout *layout, struct aggregate of,
                        uint32_t subject, struct error *err)
{
    struct contributors *contributors = ARENA_NEW(input->arena, struct contributors, 1);
    if (!contributors)
        return fail_memory(err);
    *contributors = (struct contributors){{.make = find_contributors}, subject, of};
    input->used[subject] = true;
    struct aggregate count = {&AGGREGATE_COUNT_DISTINCT, NO_SLOT, "subject", "min_group",
                              .may_be_none = of.may_be_none};
    int rc = pipeline_add_slot(input, &contributors->producer, &count.slot, err);
    return rc ? rc : layout_add(layout, input, count, err);
}

/* Where text gives way to numbers or times, those must be enough on their own. */
static int add_count(struct pipeline *input, struct group_layout *layout, struct aggregate of,
                     uint32_t subject, struct error *err)
{
    int rc = append_count(input, layout, of, subject, err);
    of.may_be_none = true;
    return rc || !takes_text(of.kind) ? rc : append_count(input, layout, of, subject, err);
}

static bool may_draw_on(const struct pipeline *pipeline, uint32_t slot,
                        const struct joined_subject *join)
{
    uint32_t pair[2];
    if (correlation_parts(pipeline, slot, pair))
        return may_draw_on(pipeline, pair[0], join) || may_draw_on(pipeline, pair[1], join);
    slot = types_slot_with_words(pipeline, slot);
    const struct expr *computed = slot >= join->first ? let_expression(pipeline, slot) : NULL;
    for (uint32_t i = 0; computed && i < computed->slot_count; i++)
        if (may_draw_on(pipeline, computed->slots[i], join))
            return true;
    return slot >= join->first && !computed;
}

static int fail_uncountable(struct error *err)
{
    return fail(err, EINVAL,
                "min_group cannot count the subjects of a joined table, or after another group, a "
                "window, a union or a process");
}

int min_group_count(const struct plan *plan, struct pipeline *input, struct group_layout *layout,
                    struct error *err)
{
    if (!input->has_subject)
        return request_has_subject(plan->target)
                   ? fail_uncountable(err)
                   : fail(err, EINVAL, "min_group needs a table with a 'subject'");
    uint32_t own = layout->aggregate_count;
    int rc =
        own ? 0
            : add_count(input, layout, (struct aggregate){.slot = NO_SLOT}, input->subject, err);
    for (uint32_t i = 0; !rc && i < own; i++) {
        struct aggregate of = layout->aggregates[i];
        rc = add_count(input, layout, of, input->subject, err);
        for (size_t j = 0; !rc && of.slot != NO_SLOT && j < input->joined_count; j++)
            if (may_draw_on(input, of.slot, &input->joined[j]))
                rc = input->joined[j].subject == UNCOUNTABLE
                         ? fail_uncountable(err)
                         : add_count(input, layout, of, input->joined[j].subject, err);
    }
    return rc;
}

struct min_group {
    struct stage stage;
    uint32_t first, end; /* slots */
    uint64_t least;
    const struct group_layout *layout;
};

static int drop_small_groups(struct stage *stage, struct task *task, struct error *err)
{
    const struct min_group *min_group = CONTAINER_OF(stage, struct min_group, stage);
    struct batch *batch = &task->batch;
    for (uint32_t slot = min_group->first; slot < min_group->end; slot++) {
        const struct column *counts;
        int rc = batch_column(batch, slot, &counts, err);
        if (rc)
            return rc;
        bool may_be_none =
            min_group->layout->aggregates[slot - min_group->layout->key_count].may_be_none;
        uint32_t kept = 0;
        for (uint32_t i = 0; i < batch->count; i++) {
            struct cell cell = counts->cells[batch->rows[i]];
            uint64_t count;
            if (!cell_fault(cell) && text_to_count(cell_text(cell), &count) &&
                (count >= min_group->least || (may_be_none && !count)))
                batch->rows[kept++] = batch->rows[i];
        }
        batch->count = kept;
    }
    return 0;
}

int min_group_require(struct plan *plan, struct pipeline *groups, const struct group_layout *layout,
                      uint32_t first_count, struct error *err)
{
    struct min_group *min_group = ARENA_NEW(groups->arena, struct min_group, 1);
    if (!min_group)
        return fail_memory(err);
    *min_group = (struct min_group){
        {.run = drop_small_groups}, first_count, groups->slots, plan->target->min_group, layout};
    pipeline_add_stage(groups, &min_group->stage);
    return 0;
}
