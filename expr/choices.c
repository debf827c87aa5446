#include "expr/choices.h"

#include <stdlib.h>

enum { FEWEST_SORTED = 16 };

/* A value is read in one way beside all the constants of a class. */
enum choice_class { CLASS_TEXT, CLASS_NUMBER, CLASS_COMPACT_DATE, CLASS_DATE, CLASS_NONE };

struct choice {
    struct value key; /* the constant, as it is compared */
    const struct node *item;
};

struct choice_run {
    enum value_kind kind;
    uint32_t count;
    const struct node **items; /* as written */
    struct choice *sorted[2];  /* by `caseless`; NULL if some constant has no key */
};

static enum choice_class class_of(const struct node *item, struct workspace *space)
{
    const struct value *value = &item->constant;
    if (item->kind != NODE_CONSTANT || value_is_empty(value))
        return CLASS_NONE;
    if (value->kind == VALUE_NUMBER && !value->number.unit)
        return value_may_be_date(space, *value) ? CLASS_COMPACT_DATE : CLASS_NUMBER;
    if (value->kind == VALUE_TIME && !value->moment.is_clock)
        return CLASS_DATE;
    return value->kind == VALUE_TEXT ? CLASS_TEXT : CLASS_NONE;
}

static int compare_choices(const void *a, const void *b, void *kind)
{
    return value_order(*(enum value_kind *)kind, &((const struct choice *)a)->key,
                       &((const struct choice *)b)->key);
}

static int sort_run(struct arena *arena, struct choice_run *run, struct workspace *space,
                    struct error *err)
{
    struct choice *sorted = ARENA_NEW(arena, struct choice, run->count);
    if (!sorted)
        return fail_memory(err);
    for (uint32_t i = 0; i < run->count; i++) {
        struct value *key = &sorted[i].key;
        sorted[i] = (struct choice){run->items[i]->constant, run->items[i]};
        workspace_reset(space);
        value_read_beside(space, key, *key);
        if (key->kind <= VALUE_FAULT)
            return 0;
        if (space->caseless && !(key->cell.text = arena_copy(arena, key->cell.text, key->cell.len)))
            return fail_memory(err);
    }
    qsort_r(sorted, run->count, sizeof *sorted, compare_choices, &run->kind);
    run->sorted[space->caseless] = sorted;
    return 0;
}

static bool append(struct arena *arena, const struct node ***items, uint32_t *count,
                   const struct node *item)
{
    if ((*items = arena_extend(arena, *items, *count, sizeof(struct node *))))
        (*items)[(*count)++] = item;
    return *items;
}

/* Runs come in the order of their first items, so that a fault is that of the first. */
static bool deal(struct arena *arena, const struct node *node, struct workspace *space,
                 struct choices *choices)
{
    struct choice_run *runs[CLASS_NONE] = {0};
    bool has_room = true;
    for (uint32_t i = 1; has_room && i < node->count; i++) {
        const struct node *item = node->operands[i];
        workspace_reset(space);
        const enum choice_class class = class_of(item, space);
        if (class == CLASS_NONE) {
            has_room = append(arena, &choices->others, &choices->other_count, item);
            continue;
        }
        if (!runs[class])
            (runs[class] = &choices->runs[choices->run_count++])->kind = item->constant.kind;
        has_room = append(arena, &runs[class]->items, &runs[class]->count, item);
    }
    return has_room;
}

int choices_prepare(struct arena *arena, struct node *node, struct error *err)
{
    if (node->count <= FEWEST_SORTED)
        return 0;
    struct choices *choices = ARENA_NEW(arena, struct choices, 1);
    if (!choices || !(choices->runs = ARENA_NEW(arena, struct choice_run, CLASS_NONE)))
        return fail_memory(err);
    struct workspace space = {0};
    int rc = deal(arena, node, &space, choices) ? 0 : fail_memory(err);
    for (struct choice_run *run = choices->runs; !rc && run < choices->runs + choices->run_count;
         run++) {
        space.caseless = false;
        rc = sort_run(arena, run, &space, err);
        space.caseless = true;
        if (run->kind != VALUE_TEXT)
            run->sorted[true] = run->sorted[false];
        else if (!rc)
            rc = sort_run(arena, run, &space, err);
    }
    arena_free(&space.scratch);
    node->choices = choices;
    return !rc && space.out_of_memory ? fail_memory(err) : rc;
}

const struct node *const *choices_near(const struct choices *choices, uint32_t number,
                                       struct workspace *space, struct value value, uint32_t *count)
{
    const struct choice_run *run = &choices->runs[number];
    const struct choice *sorted = run->sorted[space->caseless];
    const size_t computed = space->computed;
    const bool is_searched =
        sorted && value_read_beside(space, &value, run->items[0]->constant) == run->kind;
    space->computed = computed; /* the comparison itself will count */
    *count = is_searched ? 1 : run->count;
    if (!is_searched || value.kind <= VALUE_FAULT)
        return run->items;
    for (uint32_t left = run->count; left > 1; left -= left / 2)
        if (value_order(run->kind, &sorted[left / 2].key, &value) <= 0)
            sorted += left / 2;
    return &sorted->item;
}
