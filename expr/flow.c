/* A backward slice that ignores the order of statements, repeated until nothing more is found. */
#include "expr/flow.h"

#include "expr/statement.h"

struct slicer {
    const struct program *program;
    uint32_t output;
    bool *state, *maps, *labels;
    bool *locals, *slots; /* of the block at hand */
    bool has_grown;
};

static bool *variable_flag(const struct slicer *slicer, uint32_t number)
{
    return number < slicer->program->state_values ? &slicer->state[number]
                                                  : &slicer->locals[number];
}

/* NULL for a node that holds nothing. */
static bool *flag_of(const struct slicer *slicer, const struct node *node)
{
    if (node->kind == NODE_VARIABLE)
        return variable_flag(slicer, node->reference.number);
    if (node->kind == NODE_ENTRY)
        return &slicer->maps[node->reference.number];
    return node->kind == NODE_COLUMN ? &slicer->slots[node->column.slot] : NULL;
}

static void raise_flag(struct slicer *slicer, bool *flag)
{
    slicer->has_grown |= !*flag;
    *flag = true;
}

static void want(struct slicer *slicer, const struct node *node)
{
    bool *flag = node ? flag_of(slicer, node) : NULL;
    if (flag)
        raise_flag(slicer, flag);
    for (uint32_t i = 0; node && i < node->count; i++)
        want(slicer, node->operands[i]);
}

static bool slice(struct slicer *slicer, const struct statement *first);

/* A branch hangs on its own test, and on every one before it. */
static bool slice_branches(struct slicer *slicer, const struct statement *first)
{
    const struct statement *last = NULL;
    for (const struct statement *test = first; test;
         test = test->has_else_if ? test->otherwise : NULL) {
        if (slice(slicer, test->body))
            last = test;
        if (!test->has_else_if && slice(slicer, test->otherwise))
            last = test;
    }
    for (const struct statement *test = first; last && test != last->otherwise;
         test = test->otherwise)
        want(slicer, test->value);
    return last;
}

static bool has_effect(struct slicer *slicer, const struct statement *statement)
{
    switch (statement->kind) {
    case STATEMENT_ASSIGN:
    case STATEMENT_LABEL:
        return *flag_of(slicer, statement->target);
    case STATEMENT_CLEAR:
    case STATEMENT_LABEL_MAP:
        return slicer->maps[statement->map];
    case STATEMENT_IF:
        return slice_branches(slicer, statement);
    case STATEMENT_EMIT:
        return statement->output == slicer->output;
    default:
        return slice(slicer, statement->body);
    }
}

/* Says whether any of the statements bears on the output. */
static bool slice(struct slicer *slicer, const struct statement *first)
{
    bool any = false;
    for (const struct statement *statement = first; statement; statement = statement->next) {
        if (!has_effect(slicer, statement))
            continue;
        any = true;
        want(slicer, statement->target);
        want(slicer, statement->value);
        want(slicer, statement->separator);
        for (uint32_t i = 0; i < statement->count; i++)
            want(slicer, statement->cells[i].value);
        if (statement->kind == STATEMENT_FOR_ENTRIES)
            raise_flag(slicer, &slicer->maps[statement->map]);
        if (statement->kind == STATEMENT_LABEL || statement->kind == STATEMENT_LABEL_MAP)
            slicer->labels[statement->label] = true;
    }
    return any;
}

int program_trace(const struct program *program, uint32_t output, struct input_flow *inputs,
                  bool *labels, struct error *err)
{
    const size_t values = program->value_count;
    bool *locals = ARENA_NEW(program->arena, bool, (program->input_count + 1) * values);
    struct slicer slicer = {program,
                            output,
                            ARENA_NEW(program->arena, bool, values),
                            ARENA_NEW(program->arena, bool, program->map_count),
                            labels,
                            .has_grown = true};
    if (!locals || !slicer.state || !slicer.maps)
        return fail_memory(err);
    while (slicer.has_grown) {
        slicer.has_grown = false;
        slicer.locals = locals;
        slice(&slicer, program->end);
        slice(&slicer, program->start);
        for (struct input_flow *input = inputs; input < inputs + program->input_count; input++) {
            slicer.locals += values;
            slicer.slots = input->slots;
            input->has_effect = input->block && slice(&slicer, input->block->first);
        }
    }
    return 0;
}
