/* Walks the statements, and gives their expressions values and labels. `context` is the label of
 * whatever led to a statement: its input row, the conditions around it, and what its loops are
 * over. */
#include "expr/machine.h"

#include "base/cursor.h"
#include "base/util.h"
#include "expr/evaluate.h"
#include "expr/function.h"
#include "expr/state.h"
#include "expr/statement.h"

enum { CHECK_EVERY = 16, YIELD_EVERY = 1 << 16 };

struct machine {
    struct evaluator evaluator;
    struct held *variables;
    struct map *maps;
    const struct column *keys; /* the block's prepared keys */
    struct map_entry *target;  /* what the statement assigns to; NULL if it is not there yet */
    struct machine_setup setup;
    struct account account;
    bool tracks; /* else every label is 0 */
    struct job *job;
    uint32_t steps;     /* rows and turns of loops, in this call */
    struct cell *cells; /* the row being emitted */
    label_id *labels;
    const char *failed_at;
    struct error *err;
};

/* The key of a NODE_ENTRY, which may be a fault. Null is the empty key. */
static struct cell compute_key(struct machine *machine, const struct node *entry)
{
    return value_cell(&machine->evaluator.space, evaluate(&machine->evaluator, entry->operands[0]));
}

static inline struct cell key_of(struct machine *machine, const struct node *entry)
{
    if (entry->reference.prepared) {
        struct cell key =
            machine->keys[entry->reference.prepared - 1].cells[machine->evaluator.row];
        if (!(key.flags & (CELL_MISSING | CELL_FAULT)))
            return key;
    }
    return compute_key(machine, entry);
}

static inline label_id join(const struct machine *machine, label_id a, label_id b)
{
    if (a == MACHINE_HIDDEN || b == MACHINE_HIDDEN)
        return MACHINE_HIDDEN;
    return labels_join(machine->setup.labeller, a, b);
}

/* For a variable or an entry. NULL, with a fault, if the key cannot be computed. */
static inline const struct held *held_of(struct machine *machine, const struct node *node,
                                         const struct fault **fault)
{
    static const struct held absent;
    if (node->kind == NODE_VARIABLE)
        return &machine->variables[node->reference.number];
    const struct map_entry *entry = machine->target;
    if (!node->reference.is_target) {
        struct cell key = key_of(machine, node);
        *fault = cell_fault(key);
        if (key.flags & CELL_FAULT)
            return NULL;
        entry = map_find(&machine->maps[node->reference.number], key);
    }
    return entry ? &entry->held : &absent;
}

static struct value value_held(struct evaluator *evaluator, const struct node *node)
{
    const struct fault *fault = NULL;
    const struct held *held =
        held_of(CONTAINER_OF(evaluator, struct machine, evaluator), node, &fault);
    return held ? held_value(held) : value_of_fault(fault);
}

/* The conjunction of the labels of all that the expression names. */
static label_id label_of(struct machine *machine, const struct node *node)
{
    const struct evaluator *evaluator = &machine->evaluator;
    if (node->kind == NODE_COLUMN)
        return column_label(&evaluator->columns[node->column.slot], evaluator->row);
    label_id label = node->kind == NODE_ENTRY ? machine->maps[node->reference.number].label : 0;
    if (node->kind == NODE_VARIABLE || node->kind == NODE_ENTRY) {
        const struct fault *fault;
        const struct held *held = held_of(machine, node, &fault);
        label = join(machine, label, held ? held->label : 0);
    }
    for (uint32_t i = 0; i < node->count; i++)
        label = join(machine, label, label_of(machine, node->operands[i]));
    return label;
}

enum quick { QUICK_NUMBER, QUICK_NULL, QUICK_UNKNOWN };

static enum quick quick_column(const struct evaluator *evaluator, const struct node *node,
                               struct short_number *number)
{
    struct cell cell = evaluator->columns[node->column.slot].cells[evaluator->row];
    if (cell_is_null(cell))
        return QUICK_NULL;
    return number_read_short(cell, number) ? QUICK_NUMBER : QUICK_UNKNOWN;
}

static inline enum quick quick_held(struct machine *machine, const struct node *node,
                                    struct short_number *number)
{
    const struct fault *fault;
    const struct held *held = held_of(machine, node, &fault);
    if (!held || held->form == HELD_BOXED)
        return QUICK_UNKNOWN;
    *number = (struct short_number){held->units, held->scale};
    return held->form == HELD_SHORT ? QUICK_NUMBER : QUICK_NULL;
}

static bool quick_arithmetic(struct machine *machine, const struct node *node,
                             struct short_number *number);

static enum quick quick_operand(struct machine *machine, const struct node *node,
                                struct short_number *number)
{
    if (node->kind == NODE_CONSTANT)
        return value_is_short(&node->constant, number) ? QUICK_NUMBER : QUICK_UNKNOWN;
    if (node->kind == NODE_VARIABLE || node->kind == NODE_ENTRY)
        return quick_held(machine, node, number);
    if (node->kind == NODE_COLUMN)
        return quick_column(&machine->evaluator, node, number);
    if (node->kind != NODE_COALESCE)
        return quick_arithmetic(machine, node, number) ? QUICK_NUMBER : QUICK_UNKNOWN;
    enum quick found = QUICK_NULL;
    for (uint32_t i = 0; i < node->count && found == QUICK_NULL; i++)
        found = quick_operand(machine, node->operands[i], number);
    return found;
}

static bool widen(struct short_number *number, uint32_t scale)
{
    for (; number->scale < scale; number->scale++)
        if (__builtin_mul_overflow(number->units, 10, &number->units))
            return false;
    return true;
}

/* A quick way for sums and products of short numbers. False says nothing of the value. */
static bool quick_arithmetic(struct machine *machine, const struct node *node,
                             struct short_number *number)
{
    if (node->kind != NODE_CALL || node->count != 2)
        return false;
    char sign = *node->function->name;
    struct short_number a, b;
    if ((sign != '+' && sign != '-' && sign != '*') ||
        quick_operand(machine, node->operands[0], &a) != QUICK_NUMBER ||
        quick_operand(machine, node->operands[1], &b) != QUICK_NUMBER)
        return false;
    if (sign == '*') {
        number->scale = a.scale + b.scale;
        return number->scale <= SHORT_DIGITS &&
               !__builtin_mul_overflow(a.units, b.units, &number->units);
    }
    if (a.scale != b.scale && !(widen(&a, b.scale) && widen(&b, a.scale)))
        return false;
    number->scale = a.scale;
    return sign == '+' ? !__builtin_add_overflow(a.units, b.units, &number->units)
                       : !__builtin_sub_overflow(a.units, b.units, &number->units);
}

static int run(struct machine *machine, const struct statement *first, label_id context);

static inline label_id with_label_of(struct machine *machine, label_id label,
                                     const struct node *node)
{
    return machine->tracks ? join(machine, label, label_of(machine, node)) : 0;
}

/* A fault's message may quote what it was computed from. */
static int raise_fault(struct machine *machine, const struct fault *fault, label_id label)
{
    if (label == MACHINE_HIDDEN)
        return fail(machine->err, fault->code,
                    "a value that is hidden from you cannot be computed");
    return fail(machine->err, fault->code, "%s", fault->message);
}

static int store(struct machine *machine, struct held *held, struct value value, label_id label)
{
    if (value.kind == VALUE_FAULT)
        return raise_fault(machine, value.fault, label);
    held->label = label;
    return held_set(held, &value, &machine->account, machine->err);
}

static int step(struct machine *machine)
{
    if (++machine->steps % CHECK_EVERY)
        return 0;
    return machine->steps % YIELD_EVERY ? job_check(machine->job, machine->err)
                                        : job_yield(machine->job, machine->err);
}

/* Sets `target`, and adds the key's label to `*label`. */
static inline int find_target(struct machine *machine, const struct node *entry, struct cell *key,
                              label_id *label)
{
    *label = with_label_of(machine, *label, entry->operands[0]);
    *key = key_of(machine, entry);
    if (key->flags & CELL_FAULT)
        return raise_fault(machine, cell_fault(*key), *label);
    machine->target = map_find(&machine->maps[entry->reference.number], *key);
    return 0;
}

static int assign(struct machine *machine, const struct statement *statement, label_id context)
{
    const struct node *target = statement->target;
    struct cell key = {0};
    int rc = target->kind == NODE_ENTRY ? find_target(machine, target, &key, &context) : 0;
    if (rc)
        return rc;
    label_id label = with_label_of(machine, context, statement->value);
    struct short_number number;
    struct value value;
    bool is_short = quick_arithmetic(machine, statement->value, &number);
    if (!is_short)
        value = evaluate(&machine->evaluator, statement->value);
    if (target->kind == NODE_ENTRY && !machine->target) {
        struct map *map = &machine->maps[target->reference.number];
        if ((rc = map_add(map, key, &machine->account, &machine->target, machine->err)))
            return rc;
        machine->target->key_label = context;
    }
    struct held *held = target->kind == NODE_ENTRY ? &machine->target->held
                                                   : &machine->variables[target->reference.number];
    if (!is_short)
        return store(machine, held, value, label);
    held_set_short(held, number);
    held->label = label;
    return 0;
}

static int add_label(struct machine *machine, const struct statement *statement, label_id context)
{
    label_id *label;
    if (statement->kind == STATEMENT_LABEL_MAP) {
        label = &machine->maps[statement->map].label;
    } else if (statement->target->kind == NODE_VARIABLE) {
        label = &machine->variables[statement->target->reference.number].label;
    } else {
        struct cell key;
        int rc = find_target(machine, statement->target, &key, &context);
        if (rc || !machine->target)
            return rc;
        label = &machine->target->held.label;
    }
    *label = join(machine, *label, machine->setup.labels[statement->label]);
    return 0;
}

static int branch(struct machine *machine, const struct statement *test, label_id context)
{
    for (;; test = test->otherwise) {
        context = with_label_of(machine, context, test->value);
        struct outcome outcome = evaluate_condition(&machine->evaluator, test->value);
        if (outcome.truths == MAY_BE_TRUE)
            return run(machine, test->body, context);
        if (outcome.truths & MAY_BE_TRUE) {
            machine->failed_at = test->at;
            return raise_fault(machine, outcome.fault, context);
        }
        if (!test->has_else_if)
            return run(machine, test->otherwise, context);
    }
}

/* Over the keys that are there at the start, unless the body empties the map. */
static int loop_entries(struct machine *machine, const struct statement *loop, label_id context)
{
    const struct map *map = &machine->maps[loop->map];
    struct held *variables = &machine->variables[loop->variable];
    uint64_t clearings = map->clearings;
    int rc = 0;
    for (uint32_t i = 0, count = map->count; !rc && i < count && map->clearings == clearings; i++) {
        const struct map_entry *entry = &map->entries[i];
        label_id label = join(machine, join(machine, context, map->label), entry->key_label);
        struct value key = value_of_cell(&machine->evaluator.space, entry->key, NULL);
        rc = store(machine, &variables[LOOP_ITEM], key, label);
        if (!rc && loop->has_value)
            rc = store(machine, &variables[LOOP_VALUE], held_value(&entry->held),
                       join(machine, label, entry->held.label));
        if (!rc && !(rc = step(machine)))
            rc = run(machine, loop->body, label);
    }
    return rc;
}

/* Keeps a copy, which the body of a loop cannot change. */
static int keep_text(struct machine *machine, const struct node *node, struct held *held,
                     label_id *label)
{
    *label = with_label_of(machine, *label, node);
    struct value value = evaluate(&machine->evaluator, node);
    value_to_text(&machine->evaluator.space, &value);
    return store(machine, held, value, *label);
}

/* With no separator, that is one character. */
static struct text take_piece(struct text *rest, struct text separator)
{
    struct text piece = *rest;
    if (!separator.len) {
        utf8_next(rest);
        return (struct text){piece.data, piece.len - rest->len};
    }
    const char *end = memmem(rest->data, rest->len, separator.data, separator.len);
    piece = cursor_skip(rest, end ? (size_t)(end - rest->data) : rest->len);
    cursor_skip(rest, end ? separator.len : 0);
    return piece;
}

static int loop_pieces(struct machine *machine, const struct statement *loop, label_id context)
{
    struct held *variables = &machine->variables[loop->variable];
    int rc = keep_text(machine, loop->value, &variables[LOOP_TEXT], &context);
    if (rc || (rc = keep_text(machine, loop->separator, &variables[LOOP_SEPARATOR], &context)))
        return rc;
    struct value piece = held_value(&variables[LOOP_TEXT]);
    struct value separator = held_value(&variables[LOOP_SEPARATOR]);
    struct text rest = cell_text(piece.cell);
    while (!rc && rest.len && separator.kind != VALUE_NULL) {
        value_set_text(&piece, take_piece(&rest, cell_text(separator.cell)));
        if (piece.cell.len && !(rc = store(machine, &variables[LOOP_ITEM], piece, context)) &&
            !(rc = step(machine)))
            rc = run(machine, loop->body, context);
    }
    return rc;
}

/* A bare column comes out as it is written, even if that is a word for a missing value. */
static struct cell cell_of(struct evaluator *evaluator, const struct node *node)
{
    if (node->kind == NODE_COLUMN) {
        struct cell cell = evaluator->columns[node->column.slot].cells[evaluator->row];
        if (!cell_fault(cell))
            return cell;
    }
    return value_cell(&evaluator->space, evaluate(evaluator, node));
}

/* What is hidden is not even computed, so it cannot fail. */
static int emit(struct machine *machine, const struct statement *statement, label_id context)
{
    if (context == MACHINE_HIDDEN)
        return 0;
    for (uint32_t c = 0; c < machine->setup.program->outputs[statement->output].columns.count;
         c++) {
        machine->cells[c] = EMPTY_CELL;
        machine->labels[c] = 0;
    }
    bool hides = false, shows = false;
    for (uint32_t i = 0; i < statement->count; i++) {
        const struct emitted *emitted = &statement->cells[i];
        label_id label = with_label_of(machine, 0, emitted->value);
        if (label == MACHINE_HIDDEN) {
            hides = true;
            continue;
        }
        struct cell cell = cell_of(&machine->evaluator, emitted->value);
        if (cell_fault(cell))
            return raise_fault(machine, cell_fault(cell), label);
        machine->cells[emitted->column] = cell;
        machine->labels[emitted->column] = label;
        shows |= cell.len > 0;
    }
    if (hides && !shows)
        return 0;
    return machine->setup.emit(machine->setup.context, statement->output, machine->cells,
                               machine->labels, context, machine->err);
}

static inline int run_one(struct machine *machine, const struct statement *statement,
                          label_id context)
{
    switch (statement->kind) {
    case STATEMENT_ASSIGN:
        return assign(machine, statement, context);
    case STATEMENT_CLEAR:
        map_clear(&machine->maps[statement->map], &machine->account);
        machine->maps[statement->map].label = context;
        return 0;
    case STATEMENT_LABEL:
    case STATEMENT_LABEL_MAP:
        return add_label(machine, statement, context);
    case STATEMENT_IF:
        return branch(machine, statement, context);
    case STATEMENT_FOR_ENTRIES:
        return loop_entries(machine, statement, context);
    case STATEMENT_FOR_PIECES:
        return loop_pieces(machine, statement, context);
    default:
        return emit(machine, statement, context);
    }
}

static int run(struct machine *machine, const struct statement *first, label_id context)
{
    struct workspace *space = &machine->evaluator.space;
    for (const struct statement *statement = first; statement; statement = statement->next) {
        int rc = run_one(machine, statement, context);
        if (space->out_of_memory)
            rc = fail_memory(machine->err);
        if (rc && !machine->failed_at)
            machine->failed_at = statement->at;
        if (rc)
            return rc;
        if (space->scratch.left != space->scratch.size)
            workspace_reset(space);
    }
    return 0;
}

static void enter(struct machine *machine, struct job *job, struct error *err)
{
    machine->job = machine->account.job = job;
    machine->err = err;
    machine->steps = 0;
}

static int leave(const struct machine *machine, int rc)
{
    if (!rc || !machine->failed_at)
        return rc;
    return program_locate(machine->setup.program, machine->failed_at, machine->err);
}

static void free_state(void *object)
{
    struct machine *machine = object;
    for (uint32_t i = 0; i < machine->setup.program->value_count; i++)
        held_free(&machine->variables[i], &machine->account);
    for (uint32_t i = 0; i < machine->setup.program->map_count; i++)
        map_clear(&machine->maps[i], &machine->account);
    account_close(&machine->account);
    evaluator_free(&machine->evaluator);
}

int machine_open(struct arena *arena, const struct machine_setup *setup, struct machine **opened,
                 struct error *err)
{
    const struct program *program = setup->program;
    struct machine *machine = *opened = ARENA_NEW(arena, struct machine, 1);
    if (!machine)
        return fail_memory(err);
    *machine = (struct machine){
        .evaluator = {.space.bad_is_null = setup->bad_is_null, .environment = value_held},
        .setup = *setup,
        .account.budget = setup->memory,
        .tracks = setup->labeller != NULL};
    uint32_t widest = 0;
    for (uint32_t i = 0; i < program->output_count; i++)
        widest = MAX(widest, program->outputs[i].columns.count);
    machine->variables = ARENA_NEW(arena, struct held, program->value_count);
    machine->maps = ARENA_NEW(arena, struct map, program->map_count);
    machine->cells = ARENA_NEW(arena, struct cell, widest);
    machine->labels = ARENA_NEW(arena, label_id, widest);
    if (!machine->variables || !machine->maps || !machine->cells || !machine->labels)
        return fail_memory(err);
    for (uint32_t i = 0; i < program->map_count; i++)
        machine->maps[i].seed = key_seed();
    for (size_t i = 0; i < program->label_count; i++)
        machine->tracks |= setup->labels[i] == MACHINE_HIDDEN;
    return arena_defer(arena, free_state, machine, err);
}

/* A key that comes out as a fault is computed again when it is needed. So the limit on a row's
 * computed text only bounds what is done ahead, and cannot fail a key that a slice makes twice. */
int block_prepare(const struct program_block *block, struct batch *batch, void **prepared,
                  struct error *err)
{
    struct column *keys = *prepared = ARENA_NEW(batch->arena, struct column, block->key_count);
    int rc = keys ? 0 : fail_memory(err);
    const struct column *column;
    for (uint32_t i = 0; !rc && i < block->reads.slot_count; i++)
        rc = batch_column(batch, block->reads.slots[i], &column, err);
    for (uint32_t i = 0; !rc && i < block->key_count; i++) {
        const struct expr *key = &block->keys[i];
        if (key->root->kind == NODE_COLUMN)
            keys[i] = batch->columns[key->root->column.slot];
        else if ((keys[i].cells = batch_array(batch, sizeof(struct cell))))
            rc = expr_column(key, batch, &keys[i], err);
        else
            rc = fail_memory(err);
    }
    return rc;
}

int machine_start(struct machine *machine, struct job *job, struct error *err)
{
    enter(machine, job, err);
    return leave(machine, run(machine, machine->setup.program->start, 0));
}

int machine_run(struct machine *machine, const struct program_block *block, struct batch *batch,
                const void *prepared, struct error *err)
{
    enter(machine, batch->job, err);
    machine->evaluator.columns = batch->columns;
    machine->keys = prepared;
    int rc = 0;
    for (; !rc && batch->count && !*machine->setup.is_full; batch->count--) {
        uint32_t row = machine->evaluator.row = *batch->rows++;
        if (!(rc = step(machine)))
            rc = run(machine, block->first, batch_row_label(batch, row));
    }
    return leave(machine, rc);
}

int machine_end(struct machine *machine, struct job *job, struct error *err)
{
    enter(machine, job, err);
    int rc = leave(machine, run(machine, machine->setup.program->end, 0));
    free_state(machine);
    return rc;
}
