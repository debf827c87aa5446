/* Runs an expression over a batch. For a condition, probes first give each row of a stretch the
 * truths that it may have; only rows that this leaves open go to the row evaluator. */
#include "base/limits.h"
#include "base/util.h"
#include "expr/evaluate.h"
#include "expr/function.h"
#include "expr/probe.h"
#include "expr/vectors.h"

enum { STRETCH = 1024, CHECK_EVERY = 8 };
/* A computed cell that is no longer does not count towards its row's limit, since a vector may
 * stand in for it. */
enum { UNCOUNTED_BYTES = 128 };
/* A probe tries every item of a list. Past this many, the row evaluator's search is faster. */
enum { MOST_PROBED_ITEMS = 256 };
#define NO_SLOT UINT32_MAX
#define MANY_SLOTS (UINT32_MAX - 1)

struct expr_run {
    const struct expr *expr;
    struct batch *batch;
    struct evaluator evaluator;
    uint32_t rows_evaluated;
};

static struct expr_run run_of(const struct expr *expr, struct batch *batch)
{
    return (struct expr_run){
        .expr = expr,
        .batch = batch,
        .evaluator = {.space.bad_is_null = expr->bad_is_null, .columns = batch->columns}};
}

static int run_end(struct expr_run *run, int rc, struct error *err)
{
    evaluator_free(&run->evaluator);
    return !rc && run->evaluator.space.out_of_memory ? fail_memory(err) : rc;
}

static int make_columns(const struct node *node, struct batch *batch, struct error *err)
{
    const struct column *column;
    int rc = node->kind == NODE_COLUMN ? batch_column(batch, node->column.slot, &column, err) : 0;
    for (uint32_t i = 0; i < node->count && !rc; i++)
        rc = make_columns(node->operands[i], batch, err);
    return rc;
}

static int move_to(struct expr_run *run, uint32_t row, struct error *err)
{
    workspace_reset(&run->evaluator.space);
    run->evaluator.row = row;
    if (run->rows_evaluated++ % CHECK_EVERY || !run->batch->job)
        return 0;
    return job_yield(run->batch->job, err);
}

/* Each row's truths, or more. The loops cover the whole stretch, so that they become vectors. */
static void estimate(const struct node *node, const struct probe_kernel *kernel,
                     uint8_t *restrict truths)
{
    if (node->probe && node->probe->count <= MOST_PROBED_ITEMS) {
        probe_run(node->probe, kernel, truths);
        memset(truths + kernel->count, 0, STRETCH - kernel->count);
        return;
    }
    if (node->kind != NODE_NOT && node->kind != NODE_AND && node->kind != NODE_OR) {
        memset(truths, MAY_BE_ANY, STRETCH);
        return;
    }
    estimate(node->operands[0], kernel, truths);
    if (node->kind == NODE_NOT)
        for (size_t i = 0; i < STRETCH; i++)
            truths[i] = (uint8_t)truth_not(truths[i]);
    for (uint32_t operand = 1; operand < node->count; operand++) {
        uint8_t next[STRETCH];
        estimate(node->operands[operand], kernel, next);
        if (node->kind == NODE_AND)
            for (size_t i = 0; i < STRETCH; i++)
                truths[i] = (uint8_t)truth_and(truths[i], next[i]);
        else
            for (size_t i = 0; i < STRETCH; i++)
                truths[i] = (uint8_t)truth_or(truths[i], next[i]);
    }
}

static struct probe_kernel kernel_from(struct expr_run *run, uint32_t start, bool for_rule)
{
    const struct batch *batch = run->batch;
    return (struct probe_kernel){
        batch->columns, batch->rows + start,           MIN(batch->count - start, STRETCH),
        for_rule,       &run->evaluator.space.matcher, batch->job};
}

static int filter_row(struct expr_run *run, const struct node *node, uint32_t row, unsigned *truths,
                      struct error *err)
{
    int rc = move_to(run, row, err);
    if (rc)
        return rc;
    struct outcome outcome = evaluate_condition(&run->evaluator, node);
    *truths = outcome.truths;
    if (truth_is_certain(outcome.truths) || !(outcome.truths & MAY_BE_TRUE))
        return 0;
    const struct fault *fault = fault_copy(run->batch->arena, outcome.fault);
    return fault ? batch_defer_error(run->batch, row, fault, err) : fail_memory(err);
}

static int filter_whole(struct expr_run *run, const struct node *node, struct error *err)
{
    struct batch *batch = run->batch;
    uint32_t *kept = batch->rows;
    for (uint32_t start = 0; start < batch->count; start += STRETCH) {
        struct probe_kernel kernel = kernel_from(run, start, false);
        uint8_t estimates[STRETCH];
        estimate(node, &kernel, estimates);
        const uint32_t *rows = kernel.rows;
        for (uint32_t i = 0, count = kernel.count; i < count; i++) {
            unsigned truths = estimates[i];
            /* It may be true, and it may be something else. */
            if (__builtin_expect(0xA8 >> truths & 1, 0)) {
                unsigned found = 0;
                int rc = filter_row(run, node, rows[i], &found, err);
                if (rc)
                    return rc;
                truths = found;
            }
            *kept = rows[i];
            kept += truths & MAY_BE_TRUE;
        }
    }
    batch->count = (uint32_t)(kept - batch->rows);
    return 0;
}

static uint32_t only_slot(const struct node *node)
{
    uint32_t slot = node->kind == NODE_COLUMN ? node->column.slot : NO_SLOT;
    for (uint32_t i = 0; i < node->count; i++) {
        uint32_t other = only_slot(node->operands[i]);
        slot = slot == NO_SLOT || slot == other ? other : other == NO_SLOT ? slot : MANY_SLOTS;
    }
    return slot;
}

/* A node that reads one column, at work on the entries of its dictionary. */
struct entry_run {
    struct expr_run run; /* its rows are codes */
    const struct dictionary *source;
    struct memo *memo; /* NULL if there is no such work to do */
};

static int open_entries(const struct expr *expr, const struct node *node, struct batch *batch,
                        bool has_results, struct entry_run *entries, struct error *err)
{
    uint32_t slot = only_slot(node);
    *entries = (struct entry_run){.run = run_of(expr, batch)};
    int rc = slot < MANY_SLOTS ? batch_dictionary(batch, slot, &entries->source, err) : 0;
    if (rc || !entries->source)
        return rc;
    struct column *columns = arena_alloc(batch->arena, (slot + 1) * sizeof *columns);
    if (!columns)
        return fail_memory(err);
    columns[slot] = (struct column){.cells = entries->source->entries};
    entries->run.evaluator.columns = columns;
    entries->memo = interner_memo(entries->source->interner, node, has_results);
    return 0;
}

/* Sets `answers[row]` from the memo, and has `work_out` fill that where it is still 0. `*is_whole`
 * unless an entry's answer is NO_ANSWER; the rows must then be gone through, to say which fails. */
enum { NO_ANSWER = UINT16_MAX };
static inline int answer_rows(struct entry_run *entries, const struct node *node,
                              uint16_t (*work_out)(struct entry_run *entries,
                                                   const struct node *node),
                              uint16_t *restrict answers, bool *is_whole, struct error *err)
{
    const struct batch *batch = entries->run.batch;
    const uint16_t *codes = entries->source->codes;
    _Atomic uint16_t *known = entries->memo->of_code;
    uint32_t i = 0;
    int rc = 0;
    for (uint32_t count = batch->count, *rows = batch->rows; i < count; i++) {
        uint16_t code = codes[rows[i]], answer = known[code];
        if (__builtin_expect(!answer, 0)) {
            if ((rc = move_to(&entries->run, code, err)))
                break;
            answer = work_out(entries, node);
            known[code] = answer = entries->run.evaluator.space.out_of_memory ? NO_ANSWER : answer;
        }
        if (answer == NO_ANSWER)
            break;
        answers[rows[i]] = answer - 1;
    }
    *is_whole = i == batch->count;
    return run_end(&entries->run, rc, err);
}

static uint16_t test_entry(struct entry_run *entries, const struct node *node)
{
    unsigned truths = evaluate_condition(&entries->run.evaluator, node).truths;
    return !(truths & MAY_BE_TRUE) ? 1 : truth_is_certain(truths) ? 2 : NO_ANSWER;
}

static int filter_entries(const struct expr_run *outer, const struct node *node, bool *is_done,
                          struct error *err)
{
    struct batch *batch = outer->batch;
    struct entry_run entries;
    int rc = open_entries(outer->expr, node, batch, false, &entries, err);
    if (rc || !entries.memo)
        return rc;
    uint16_t *passes = batch_array(batch, sizeof *passes);
    rc = passes ? answer_rows(&entries, node, test_entry, passes, is_done, err) : fail_memory(err);
    if (rc || !*is_done)
        return rc;
    uint32_t kept = 0, *rows = batch->rows;
    for (uint32_t i = 0, count = batch->count; i < count; i++)
        kept += passes[rows[kept] = rows[i]];
    batch->count = kept;
    return 0;
}

static int filter_numbers(struct batch *batch, const struct node *node, bool *is_done,
                          struct error *err)
{
    unsigned wanted = MAY_BE_TRUE;
    for (; node->kind == NODE_NOT; node = node->operands[0])
        wanted = truth_not(wanted);
    uint8_t *truths;
    int rc = vectors_compare(node, batch, &truths, err);
    if (rc || !truths)
        return rc;
    uint32_t kept = 0, *rows = batch->rows;
    for (uint32_t i = 0, count = batch->count; i < count; i++) {
        rows[kept] = rows[i];
        kept += truths[i] == wanted;
    }
    batch->count = kept;
    *is_done = true;
    return 0;
}

/* A row that one side of an `and` drops is gone for good, so the other's columns can skip it. */
static int filter(struct expr_run *run, const struct node *node, struct error *err)
{
    if (!run->batch->count)
        return 0;
    int rc = 0;
    if (node->kind == NODE_AND) {
        for (uint32_t i = 0; i < node->count && !rc; i++)
            rc = filter(run, node->operands[i], err);
        return rc;
    }
    bool is_done = false;
    if ((rc = filter_numbers(run->batch, node, &is_done, err)) || is_done ||
        (rc = filter_entries(run, node, &is_done, err)) || is_done)
        return rc;
    rc = make_columns(node, run->batch, err);
    return rc ? rc : filter_whole(run, node, err);
}

int expr_filter(const struct expr *expr, struct batch *batch, struct error *err)
{
    struct expr_run run = run_of(expr, batch);
    return run_end(&run, filter(&run, expr->root, err), err);
}

/* The truths of the first way to read the row that makes the rule anything but false. */
static unsigned judge_row(struct evaluator *evaluator, const struct node *node)
{
    evaluator->space.caseless = false;
    unsigned truths = evaluate_condition(evaluator, node).truths;
    evaluator->space.caseless = true;
    evaluator->changed_by = 1U << CELLS_AS_WRITTEN;
    for (unsigned way = CELLS_AS_WRITTEN; truths == MAY_BE_FALSE && way <= CELLS_CLEANED; way++) {
        if (!(evaluator->changed_by >> way & 1))
            continue;
        workspace_reset(&evaluator->space);
        evaluator->cleaning = way;
        truths = evaluate_condition(evaluator, node).truths;
    }
    return truths;
}

static int judge_stretch(struct expr_run *run, const struct node *node, uint32_t start,
                         unsigned wanted, uint8_t *answers, struct error *err)
{
    struct probe_kernel kernel = kernel_from(run, start, true);
    uint8_t estimates[STRETCH];
    estimate(node, &kernel, estimates);
    const uint32_t *rows = kernel.rows;
    for (uint32_t i = 0, count = kernel.count; i < count; i++) {
        unsigned truths = estimates[i];
        if (__builtin_expect(!truth_is_certain(truths), 0)) {
            int rc = move_to(run, rows[i], err);
            if (rc)
                return rc;
            truths = judge_row(&run->evaluator, node);
        }
        answers[rows[i]] = wanted >> truths & 1;
    }
    return 0;
}

/* `wanted` has a bit for each set of truths that is answered with 1. */
static int judge(const struct expr *expr, struct batch *batch, unsigned wanted, uint8_t *answers,
                 struct error *err)
{
    struct expr_run run = run_of(expr, batch);
    run.evaluator.space.bad_is_null = false;
    run.evaluator.space.in_rule = true;
    int rc = make_columns(expr->root, batch, err);
    for (uint32_t start = 0; start < batch->count && !rc; start += STRETCH)
        rc = judge_stretch(&run, expr->root, start, wanted, answers, err);
    return run_end(&run, rc, err);
}

int expr_rule(const struct expr *expr, struct batch *batch, uint8_t *verdicts, struct error *err)
{
    return judge(expr, batch, ~(1U << MAY_BE_FALSE), verdicts, err);
}

int expr_rule_is_true(const struct expr *expr, struct batch *batch, uint8_t *truths,
                      struct error *err)
{
    return judge(expr, batch, 1U << MAY_BE_TRUE, truths, err);
}

static uint32_t counted_len(struct cell cell)
{
    return cell.len > UNCOUNTED_BYTES ? cell.len : 0;
}

static int compute_cell(struct expr_run *run, const struct node *node, struct cell *cell,
                        struct error *err)
{
    static const struct fault TOO_LONG = {
        E2BIG, .message = "the computed cells of a row are limited to 32 MiB in all"};
    struct batch *batch = run->batch;
    *cell = value_cell(&run->evaluator.space, evaluate(&run->evaluator, node));
    const struct fault *fault = cell_fault(*cell);
    if (!cell->len) {
        *cell = EMPTY_CELL;
        return 0;
    }
    if (!fault && batch->computed[run->evaluator.row] + counted_len(*cell) > MAX_COMPUTED_BYTES) {
        *cell = cell_of_fault(&TOO_LONG);
        return 0;
    }
    int rc = batch_grow(batch, fault ? sizeof *fault + strlen(fault->message) : cell->len, err);
    if (rc)
        return rc;
    if (fault)
        *cell = cell_of_fault(fault_copy(batch->arena, fault));
    else
        cell->text = arena_copy(batch->arena, cell->text, cell->len);
    return cell->text ? 0 : fail_memory(err);
}

int expr_column(const struct expr *expr, struct batch *batch, struct column *column,
                struct error *err)
{
    const struct node *root = expr->root;
    struct expr_run run = run_of(expr, batch);
    int rc = make_columns(root, batch, err);
    bool is_copy = root->kind == NODE_COLUMN;
    if (!rc && !is_copy)
        rc = batch_add_computed(batch, err);
    for (uint32_t i = 0; i < batch->count && !rc; i++) {
        uint32_t row = batch->rows[i];
        if (is_copy)
            column->cells[row] = batch->columns[root->column.slot].cells[row];
        else if (!(rc = move_to(&run, row, err)))
            rc = compute_cell(&run, root, &column->cells[row], err);
    }
    /* Only a whole column counts, since one that was cut short is made again. */
    for (uint32_t i = 0; i < batch->count && !rc && !is_copy; i++)
        batch->computed[batch->rows[i]] += counted_len(column->cells[batch->rows[i]]);
    return run_end(&run, rc, err);
}

bool expr_is_arithmetic(const struct expr *expr)
{
    return node_is_arithmetic(expr->root);
}

int expr_numbers(const struct expr *expr, struct batch *batch, const struct numbers **numbers,
                 struct error *err)
{
    return expr->root->kind == NODE_COLUMN
               ? batch_numbers(batch, expr->root->column.slot, numbers, err)
               : vectors_compute(expr->root, batch, numbers, err);
}

static uint16_t compute_entry(struct entry_run *entries, const struct node *node)
{
    struct evaluator *evaluator = &entries->run.evaluator;
    struct cell cell = value_cell(&evaluator->space, evaluate(evaluator, node));
    uint16_t code;
    bool has_code = !cell_fault(cell) && !counted_len(cell) &&
                    interner_add(entries->memo->results, cell, &code);
    return has_code ? code + 1 : NO_ANSWER;
}

int expr_dictionary(const struct expr *expr, struct batch *batch, const struct dictionary **made,
                    struct error *err)
{
    if (expr->root->kind == NODE_COLUMN)
        return batch_dictionary(batch, expr->root->column.slot, made, err);
    struct entry_run entries;
    bool is_whole;
    *made = NULL;
    int rc = open_entries(expr, expr->root, batch, true, &entries, err);
    if (rc || !entries.memo)
        return rc;
    struct dictionary *dictionary = dictionary_new(batch, entries.memo->results);
    if (!dictionary)
        return fail_memory(err);
    if (!(rc = answer_rows(&entries, expr->root, compute_entry, dictionary->codes, &is_whole,
                           err)) &&
        is_whole)
        *made = dictionary;
    dictionary->count = interner_count(dictionary->interner);
    return rc;
}

bool expr_is_bucket(const struct expr *expr, struct interval *width)
{
    const struct node *root = expr->root;
    return root->kind == NODE_CALL && strcmp(root->function->name, "bucket") == 0 &&
           root->operands[1]->kind == NODE_CONSTANT &&
           root->operands[1]->constant.kind > VALUE_FAULT &&
           interval_read(cell_text(root->operands[1]->constant.cell), width);
}

int expr_bucket_times(const struct expr *expr, struct batch *batch, struct moment *times,
                      struct error *err)
{
    const struct node *argument = expr->root->operands[0];
    struct expr_run run = run_of(expr, batch);
    int rc = make_columns(argument, batch, err);
    for (uint32_t i = 0; !rc && i < batch->count; i++) {
        rc = move_to(&run, batch->rows[i], err);
        struct value time = evaluate(&run.evaluator, argument);
        value_to_time(&run.evaluator.space, &time);
        if (time.kind == VALUE_TIME)
            times[batch->rows[i]] = time.moment;
    }
    return run_end(&run, rc, err);
}
