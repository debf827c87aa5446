#include "tests/fuzz/targets.h"

#include "expr/machine.h"
#include "labels/label.h"
#include "labels/pool.h"
#include "query/plan.h"
#include "tests/support/scanner_model.h"

enum { ROWS = 8, COLUMNS = 3 };

static void check_values(struct arena *arena, const struct query *query)
{
    struct filters filters = {&(struct filter){.name = "f", .allow = ""}, .count = 1};
    text_map_put(&filters.by_name, arena, text_of("f"), filters.items);
    struct error err;
    for (size_t i = 0; i < query->join.count; i++)
        query_join_at(arena, query, i, &(struct query_join){0}, &err);
    for (size_t i = 0; i < query->filter.count; i++)
        call_parse(arena, query->filter.items[i], &filters, &(struct filter_call){0}, &err);
    plan_check(arena, query, &err);
    if (query->auths)
        auths_parse(&(struct auths){0}, arena, query->auths, &err);
}

/* And any condition survives being spelled as an `@` name. */
static void fuzz_names(struct text input)
{
    struct arena arena = {0};
    struct buf name = {0};
    struct query query;
    struct error err;
    const char *keys = arena_copy(&arena, input.data, input.len),
               *pair = arena_printf(&arena, "where=%s", keys);
    if (query_parse(&arena, keys, &query, &err) == 0)
        check_values(&arena, &query);
    if (query_encode("t.csv", &pair, 1, &name, &err) == 0) {
        int rc = query_parse(&arena, buf_string(&name) + strlen("t.csv"), &query, &err);
        assert(rc == 0 && query.where.count == 1 && strcmp(query.where.items[0], keys) == 0);
    }
    buf_free(&name);
    arena_free(&arena);
}

static const struct schema SCHEMA = {
    (struct field[]){{"n", .slot = 0}, {"t", .slot = 1}, {"s", .slot = 2}}, .count = COLUMNS};

static struct batch sample_batch(struct arena *arena, struct job *job)
{
    static const char *const CELLS[COLUMNS][ROWS] = {
        {"1", "-2.50", "", "NA", "1,234.5", "1e30", "007",
         "99999999999999999999999999999999999999"},
        {"2024-01-31", "2024-02-29T23:59:59Z", "", "31/01/2024", "03/04/2024", "-", "1970-01-01",
         "9999-12-31"},
        {"a", "Ab c", "", " a ", "\xC3\x89t\xC3\xA9", "to be or not to be", "5", "'"}};
    struct batch batch = {.job = job, .arena = arena};
    struct error err;
    static const struct producer MADE = {0}; /* every column is, below */
    static const struct producer *const PRODUCERS[COLUMNS] = {&MADE, &MADE, &MADE};
    int rc = batch_begin(&batch, ROWS, PRODUCERS, COLUMNS, &err);
    assert(rc == 0);
    for (size_t c = 0; c < COLUMNS; c++) {
        struct cell *cells = batch.columns[c].cells = ARENA_NEW(arena, struct cell, ROWS);
        for (size_t row = 0; row < ROWS; row++)
            cells[row] = (struct cell){arena_string(arena, CELLS[c][row]),
                                       (uint32_t)strlen(CELLS[c][row]), 0};
    }
    return batch;
}

static struct zone zones[COLUMNS];

static const struct zone *zone_at(const struct zone_source *source, uint32_t slot)
{
    (void)source;
    return &zones[slot];
}

/* And zones never rule out a block that has a row to keep. */
static void fuzz_expressions(struct text input)
{
    struct arena arena = {0};
    struct error err;
    struct expr *expr;
    const char *text = arena_copy(&arena, input.data, input.len);
    const struct expr_scope scope = {.schema = &SCHEMA};
    struct batch batch = sample_batch(&arena, NULL);
    for (size_t c = 0; c < COLUMNS; c++)
        zone_of(batch.columns[c].cells, ROWS, &zones[c]);
    if (expr_parse(&arena, text, &scope, &expr, &err) == 0)
        expr_column(expr, &batch, &(struct column){.cells = (struct cell[ROWS]){{0}}}, &err);
    if (expr_parse_condition(&arena, text, &scope, &expr, &err) == 0 &&
        expr_rule(expr, &batch, (uint8_t[ROWS]){0}, &err) == 0 &&
        expr_filter(expr, &batch, &err) == 0)
        assert(batch.count == 0 || expr_may_pass(expr, &(struct zone_source){.zone_at = zone_at}));
    arena_free(&arena);
}

static int drop_row(void *context, uint32_t output, const struct cell *cells,
                    const label_id *labels, label_id row_label, struct error *err)
{
    (void)context, (void)output, (void)cells, (void)labels, (void)row_label, (void)err;
    return 0;
}

static int run_program(struct arena *arena, struct program *program, struct job *job,
                       struct error *err)
{
    label_id *labels = ARENA_NEW(arena, label_id, program->label_count);
    for (size_t i = 0; i < program->label_count; i++)
        labels[i] = i % 2 ? 0 : MACHINE_HIDDEN;
    size_t count = program->input_count;
    const struct program_block **blocks = ARENA_NEW(arena, const struct program_block *, count);
    struct machine *machine;
    const bool is_full = false;
    int rc = 0;
    for (size_t i = 0; !rc && i < count; i++)
        rc = program_bind(program, i, &SCHEMA, i % 2, &blocks[i], err);
    if (rc || (rc = machine_open(arena,
                                 &(struct machine_setup){program, job->memory, .labels = labels,
                                                         .is_full = &is_full, .emit = drop_row},
                                 &machine, err)))
        return rc;
    rc = machine_start(machine, job, err);
    for (size_t i = 0; !rc && i < count; i++) {
        struct batch batch = sample_batch(arena, job);
        void *prepared;
        if (!(rc = block_prepare(blocks[i], &batch, &prepared, err)))
            rc = machine_run(machine, blocks[i], &batch, prepared, err);
    }
    return rc ? rc : machine_end(machine, job, err);
}

/* And all of its memory is given back. */
static void fuzz_processes(struct text input)
{
    static struct pool *pool;
    struct arena arena = {0};
    struct error err;
    struct program *program;
    struct budget memory = {.limit = 1 << 20};
    int rc = pool ? 0 : pool_open(1, &pool, &err);
    assert(rc == 0);
    struct job job = {pool, &memory, &(struct metrics){0}, .user = 0};
    const char *source = arena_copy(&arena, input.data, input.len);
    /* A first line of #NAME=VALUE, which is a comment to the process, is also a `set`. */
    const size_t sign = strcspn(source, "=\n");
    const bool sets = *source == '#' && source[sign] == '=';
    const char *value = source + sign + sets;
    const struct override set = {.name = {source + sets, sign - sets},
                                 .value = {value, strcspn(value, "\n")}};
    if (program_parse_with(&arena, source, sets ? &set : NULL, &program, &err) == 0)
        run_program(&arena, program, &job, &err);
    arena_free(&arena);
    assert(memory.used == 0);
}

/* Two labels, a line each. Simplifying and joining them must not change whom they admit. */
static void fuzz_labels(struct text input)
{
    struct arena arena = {0};
    struct error err;
    struct label_pool *pool;
    const char *copy = arena_copy(&arena, input.data, input.len),
               *end = memchr(copy, '\n', input.len);
    struct text a = {copy, end ? (size_t)(end - copy) : input.len},
                b = {copy + a.len + !!end, input.len - a.len - !!end};
    int rc = label_pool_open(1 << 20, &pool, &err);
    assert(rc == 0 && (label_check(a, &err) != 0) ==
                          (label_judge(a, &(struct auths){0}) == LABEL_IS_MALFORMED));
    label_id both = label_both(pool, label_intern(pool, a), label_intern(pool, b));
    for (unsigned held = 0; both != LABEL_OVERFLOW && held < 16; held++) {
        static const char *const TOKENS[] = {"a", "b", "c", "a b"};
        struct auths auths = {0};
        for (unsigned i = 0; i < COUNT_OF(TOKENS); i++)
            if (held >> i & 1)
                auths_add_many(&auths, &arena, (struct text[]){text_of(TOKENS[i])}, 1, &err);
        bool shows = label_judge(a, &auths) == LABEL_SHOWS && label_judge(b, &auths) == LABEL_SHOWS;
        assert(shows == (label_judge(label_text(pool, both), &auths) == LABEL_SHOWS));
    }
    label_pool_close(pool);
    arena_free(&arena);
}

/* The first two bytes choose the dialect. */
static void fuzz_scanner(struct text input)
{
    if (input.len < 2 || input.len >= MOST)
        return;
    struct csv_dialect dialect = dialect_of((uint8_t)input.data[0] | (uint8_t)input.data[1] << 8U);
    struct arena arena = {0}; /* for the padding */
    compare((struct text){arena_copy(&arena, input.data + 2, input.len - 2), input.len - 2},
            dialect, input.len < 150);
    arena_free(&arena);
}

const struct fuzz_target FUZZ_TARGETS[] = {{"names", fuzz_names},
                                           {"expressions", fuzz_expressions},
                                           {"processes", fuzz_processes},
                                           {"labels", fuzz_labels},
                                           {"scanner", fuzz_scanner},
                                           {"parquet", fuzz_parquet},
                                           {"json-lines", fuzz_json_lines},
                                           {"json-document", fuzz_json_document},
                                           {"xml", fuzz_xml},
                                           {"sheet", fuzz_sheet},
                                           {0}};
