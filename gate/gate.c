#include "gate/state.h"

#include <assert.h>
#include <endian.h>
#include <inttypes.h>

#include "base/util.h"
#include "gate/visibility.h"
#include "labels/label.h"
#include "labels/verdicts.h"

int gate_open(struct gate *gate, struct arena *arena, const struct table *table,
              const struct table_spec *spec, const struct clearance *clearance, struct error *err)
{
    const struct auths *auths = clearance->auths;
    *gate = (struct gate){
        .table = table, .spec = spec, .clearance = *clearance, .auths = auths, .is_blank = true};
    int rc = raw_table_bind(&gate->raw, arena, table, spec, err);
    if (rc)
        return rc;
    const struct label_sources *sources = &gate->raw.sources;
    uint32_t fields = table->layout.form.dialect.fields;
    gate->exposures = ARENA_NEW(arena, struct exposure, fields);
    gate->label_shows = ARENA_NEW(arena, bool, table->facts.label_count);
    gate->rule_is_clear = ARENA_NEW(arena, bool, sources->count);
    if (!gate->exposures || !gate->label_shows || !gate->rule_is_clear)
        return fail_memory(err);
    for (uint32_t i = 0; i < table->facts.label_count; i++)
        gate->label_shows[i] = label_judge(table->labels[i], auths) == LABEL_SHOWS;
    for (uint32_t i = 0; i < sources->count; i++)
        gate->rule_is_clear[i] =
            sources->list[i].rule && gate_satisfies(gate, sources->list[i].rule->label);
    return gate_expose(gate, arena, err);
}

static bool tests_field(const struct label_source *source, uint32_t field)
{
    for (size_t c = 0; c < source->condition_count; c++) {
        uint32_t count;
        const uint32_t *slots = expr_slots(source->conditions[c], &count);
        for (uint32_t i = 0; i < count; i++)
            if (slots[i] == field)
                return true;
    }
    return false;
}

bool gate_doubts_tail(const struct gate *gate)
{
    const struct label_sources *sources = &gate->raw.sources;
    uint32_t last = gate->table->layout.form.dialect.fields - 1;
    for (uint32_t m = 0; gate->table->facts.tail_in_doubt && m < sources->count; m++)
        if (!gate->rule_is_clear[m] && tests_field(&sources->list[m], last))
            return true;
    return false;
}

/* A bit for each row, or NULL if the index cannot tell. */
static uint64_t *judge_by_index(const struct passage_state *state, uint32_t source)
{
    const struct batch *raw = &state->raw.batch;
    uint64_t *bits = raw->size == state->visibility->block->size
                         ? arena_alloc(raw->arena, (raw->size + 63) / 64 * sizeof *bits)
                         : NULL;
    return bits && visibility_judge_rows(state->visibility, source, bits) ? bits : NULL;
}

static uint8_t *bytes_of_bits(const uint64_t *bits, const struct batch *raw)
{
    uint8_t *bytes = bits ? arena_alloc(raw->arena, raw->size + 8) : NULL;
    for (uint32_t row = 0; bytes && row < raw->size; row += 8) {
        uint64_t spread =
            (bits[row / 64] >> row % 64 & 0xFF) * 0x0101010101010101U & 0x8040201008040201U;
        uint64_t ones = htole64((spread + 0x7F7F7F7F7F7F7F7FU) >> 7 & 0x0101010101010101U);
        memcpy(bytes + row, &ones, sizeof ones);
    }
    return bytes;
}

static void keep_rows_by_bits(struct batch *raw, const uint64_t *bits)
{
    uint32_t kept = 0, *rows = raw->rows;
    if (raw->count < raw->size) {
        for (uint32_t i = 0; i < raw->count; i++) {
            uint32_t row = rows[kept] = rows[i];
            kept += bits[row / 64] >> row % 64 & 1;
        }
    } else {
        for (uint32_t base = 0; base < raw->size; base += 64)
            for (uint64_t word = bits[base / 64] & UINT64_MAX >> (64 - MIN(raw->size - base, 64));
                 word; word &= word - 1)
                rows[kept++] = base + (uint32_t)__builtin_ctzll(word);
    }
    raw->count = kept;
}

int gate_judge(struct passage_state *state, uint32_t number, const uint8_t **shows,
               struct error *err)
{
    const struct label_source *source = &state->gate->raw.sources.list[number];
    struct batch *raw = &state->raw.batch;
    uint8_t *verdicts = state->shows[number];
    if (!verdicts && !source->on_row)
        verdicts = bytes_of_bits(judge_by_index(state, number), raw);
    if (!verdicts && source->rule) {
        int rc = label_source_verdicts(source, raw, &verdicts, err);
        if (rc)
            return rc;
        for (uint32_t i = 0, count = raw->count, *rows = raw->rows; i < count; i++)
            verdicts[rows[i]] = verdicts[rows[i]] != RULE_APPLIES;
    } else if (!verdicts) {
        const struct column *labels;
        int rc = batch_column(raw, source->field, &labels, err);
        if (rc)
            return rc;
        if (!(verdicts = arena_alloc(raw->arena, raw->size)))
            return fail_memory(err);
        labels_judge_column(labels->cells, raw->rows, raw->count, state->gate->auths, verdicts);
    }
    *shows = state->shows[number] = verdicts;
    return 0;
}

void keep_rows(struct batch *raw, const uint8_t *keep)
{
    uint32_t kept = 0, *rows = raw->rows;
    for (uint32_t i = 0, count = raw->count; i < count; i++) {
        uint32_t row = rows[i];
        rows[kept] = row;
        kept += keep[row];
    }
    raw->count = kept;
}

/* Through the column's mask, if it has one. Where that fails, the cell is empty. */
static int read_cells(struct passage_state *state, uint32_t field, const uint32_t *rows,
                      uint32_t count, struct cell *cells, struct error *err)
{
    const struct mask *mask = state->gate->exposures[field].mask;
    struct batch beneath = state->raw.batch;
    struct column raw = {mask ? arena_alloc(beneath.arena, beneath.size * sizeof *cells) : cells,
                         NULL};
    if (!raw.cells)
        return fail_memory(err);
    raw_cells(&state->raw, field, rows, count, raw.cells);
    if (!mask)
        return 0;
    beneath.rows = (uint32_t *)rows;
    beneath.count = count;
    beneath.columns = &raw;
    int rc = expr_column(mask->expr, &beneath, &(struct column){cells, NULL}, err);
    for (uint32_t i = 0; !rc && i < count; i++)
        if (cell_fault(cells[rows[i]]))
            cells[rows[i]] = EMPTY_CELL;
    return rc;
}

int hide_cells(struct passage_state *state, uint32_t field, const uint32_t *rows, uint32_t count,
               struct cell *cells, struct error *err)
{
    const struct field_labels *sources = &state->gate->raw.sources.fields[field];
    const struct exposure *exposure = &state->gate->exposures[field];
    if (exposure->is_closed) {
        for (uint32_t i = 0; i < count; i++)
            cells[rows[i]] = EMPTY_CELL;
        return 0;
    }
    int rc = read_cells(state, field, rows, count, cells, err);
    if (rc)
        return rc;
    for (uint32_t i = 0; exposure->is_optional && i < count; i++)
        if ((state->optional[rows[i]] & exposure->named_by) != exposure->named_by)
            cells[rows[i]] = EMPTY_CELL;
    for (size_t m = 0; m < sources->source_count; m++) {
        const uint8_t *shows;
        if (state->clear[sources->sources[m]])
            continue;
        if ((rc = gate_judge(state, sources->sources[m], &shows, err)))
            return rc;
        for (uint32_t i = 0; i < count; i++) {
            const struct cell *choices[] = {&EMPTY_CELL, &cells[rows[i]]}; /* no branch to miss */
            cells[rows[i]] = *choices[shows[rows[i]]];
        }
    }
    return 0;
}

/* A row of nothing but empty cells would tell that something in it is hidden. */
static int drop_empty_rows(struct passage_state *state, struct error *err)
{
    struct batch *raw = &state->raw.batch;
    const struct schema *columns = &state->gate->schema;
    struct cell *cells = arena_alloc(raw->arena, raw->size * sizeof *cells);
    uint32_t *empty = arena_alloc(raw->arena, raw->count * sizeof *empty);
    uint8_t *keep = arena_alloc(raw->arena, raw->size);
    if (!cells || !empty || !keep)
        return fail_memory(err);
    const uint32_t *rows = raw->rows;
    uint32_t count = raw->count;
    for (uint32_t c = 0; count && c < 2 * columns->count; c++) {
        bool is_second_round = c >= columns->count; /* for the masks, which are slow */
        uint32_t field = columns->fields[is_second_round ? c - columns->count : c].slot;
        const struct exposure *exposure = &state->gate->exposures[field];
        if (exposure->is_closed || (exposure->mask != NULL) != is_second_round)
            continue;
        int rc = hide_cells(state, field, rows, count, cells, err);
        if (rc)
            return rc;
        uint32_t still = 0;
        for (uint32_t i = 0; i < count; i++)
            if (cells[rows[i]].len == 0)
                empty[still++] = rows[i];
        rows = empty;
        count = still;
    }
    if (count) {
        memset(keep, 1, raw->size);
        for (uint32_t i = 0; i < count; i++)
            keep[rows[i]] = 0;
        keep_rows(raw, keep);
    }
    return 0;
}

static int keep_consenting(struct passage_state *state, struct error *err)
{
    const struct consent_terms *terms = state->gate->clearance.terms;
    struct batch *raw = &state->raw.batch;
    const struct column *subjects;
    if (!(state->optional = arena_alloc(raw->arena, raw->size * sizeof *state->optional)))
        return fail_memory(err);
    int rc = batch_column(raw, state->gate->raw.sources.subject, &subjects, err);
    return rc ? rc
              : consents_filter(terms->consents, terms->now, subjects->cells, raw, state->optional,
                                err);
}

static int hide_rows(struct passage_state *state, struct error *err)
{
    const struct gate *gate = state->gate;
    const struct label_sources *sources = &gate->raw.sources;
    /* With one column, a visible empty cell is a row, and a hidden one is none. */
    bool one_column = sources->columns.count == 1;
    if (gate->is_blank)
        state->raw.batch.count = 0;
    const uint64_t *bits = sources->count && !state->visibility->all_rows_show
                               ? judge_by_index(state, WHOLE_ROW)
                               : NULL;
    if (bits)
        keep_rows_by_bits(&state->raw.batch, bits);
    for (uint32_t m = 0; m < sources->count; m++) {
        const uint8_t *shows;
        if (state->clear[m] || !(sources->list[m].on_row ? !bits : one_column))
            continue;
        int rc = gate_judge(state, m, &shows, err);
        if (rc)
            return rc;
        keep_rows(&state->raw.batch, shows);
    }
    int rc = gate->clearance.terms && state->raw.batch.count ? keep_consenting(state, err) : 0;
    bool may_empty = one_column ? gate->exposures[sources->columns.fields[0].slot].is_optional
                                : gate->rows_may_empty;
    return !rc && may_empty && !visibility_has_full_column(state->visibility)
               ? drop_empty_rows(state, err)
               : rc;
}

static void keep_range(struct batch *raw, uint32_t first, uint32_t count)
{
    for (; raw->count && raw->rows[0] < first; raw->count--)
        raw->rows++;
    while (raw->count && raw->rows[raw->count - 1] - first >= count)
        raw->count--;
}

static int split_block(const struct gate *gate, uint64_t block, struct text text, struct job *job,
                       struct arena *arena, struct passage_state **made, struct error *err)
{
    uint32_t sources = gate->raw.sources.count, line;
    struct passage_state *state = *made = ARENA_NEW(arena, struct passage_state, 1);
    if (!state || !(state->clear = ARENA_NEW(arena, bool, sources)) ||
        !(state->shows = ARENA_NEW(arena, uint8_t *, sources)))
        return fail_memory(err);
    state->gate = gate;
    state->offset = gate->table->blocks[block].offset;
    if (sources || gate->rows_may_empty) {
        if (!(state->visibility = arena_alloc(arena, sizeof *state->visibility)))
            return fail_memory(err);
        gate_visibility(gate, block, state->visibility);
    }
    for (uint32_t m = 0; m < sources; m++)
        state->clear[m] = visibility_is_clear(state->visibility, m);
    state->raw.batch = (struct batch){.job = job, .arena = arena};
    return raw_split(&state->raw, &gate->raw, text, gate->table->blocks[block].shape, &line, err);
}

int gate_hides(const struct gate *gate, uint64_t block, struct text text, struct job *job,
               struct arena *arena, bool *hides, struct error *err)
{
    struct passage_state *state;
    int rc = split_block(gate, block, text, job, arena, &state, err);
    *hides = false;
    for (uint32_t m = 0; !rc && m < gate->raw.sources.count; m++) {
        const uint8_t *shows;
        if (state->clear[m] || (rc = gate_judge(state, m, &shows, err)))
            continue;
        for (uint32_t i = 0; i < state->raw.batch.count; i++)
            *hides |= !shows[state->raw.batch.rows[i]];
    }
    return rc;
}

int gate_pass(const struct gate *gate, uint64_t block, struct text text, uint32_t first,
              uint32_t count, struct job *job, struct arena *arena, struct passage *passage,
              struct error *err)
{
    struct passage_state *state;
    int rc = split_block(gate, block, text, job, arena, &state, err);
    if (rc)
        return rc;
    struct batch *raw = &state->raw.batch;
    keep_range(raw, first, count);
    rc = hide_rows(state, err);
    *passage = (struct passage){raw->count, raw->size, raw->rows, state};
    return rc;
}

int gate_column(struct passage *passage, uint32_t field, uint32_t *rows, uint32_t count,
                struct column *column, struct error *err)
{
    passage->state->raw.batch.rows = rows;
    passage->state->raw.batch.count = count;
    return hide_cells(passage->state, field, rows, count, column->cells, err);
}

bool gate_may_span(const struct passage *passage, uint32_t field, char separator)
{
    const struct passage_state *state = passage->state;
    const struct field_labels *sources = &state->gate->raw.sources.fields[field];
    const struct exposure *exposure = &state->gate->exposures[field];
    bool shows =
        !sources->is_label && !exposure->is_closed && !exposure->mask && !exposure->is_optional;
    for (size_t m = 0; shows && m < sources->source_count; m++)
        shows = state->clear[sources->sources[m]];
    return shows && grid_has_spans(&state->raw.grid, separator);
}

void gate_span(const struct passage *passage, uint32_t field, uint32_t width, const uint32_t *rows,
               uint32_t count, struct cell *cells)
{
    const struct grid *grid = &passage->state->raw.grid;
    for (uint32_t i = 0; i < width; i++)
        assert(gate_may_span(passage, field + i, grid->dialect.separator));
    grid_spans(grid, field, width, rows, count, cells);
}

/* A row is known by its file and its place there. */
static int number_subjects(const struct passage_state *state, const uint32_t *rows, uint32_t count,
                           struct cell *cells, struct error *err)
{
    const struct table *table = state->gate->table;
    for (uint32_t i = 0; i < count; i++) {
        const char *id = arena_printf(state->raw.batch.arena, "%" PRIx64 ":%012" PRIx64,
                                      table->facts.stamp.inode, state->offset + rows[i]);
        if (!id)
            return fail_memory(err);
        cells[rows[i]] = (struct cell){id, (uint32_t)strlen(id), 0};
    }
    return 0;
}

int gate_subjects(struct passage *passage, const uint32_t *rows, uint32_t count, struct cell *cells,
                  struct error *err)
{
    const struct gate *gate = passage->state->gate;
    if (spec_subject_column(gate->spec))
        raw_cells(&passage->state->raw, gate->raw.sources.subject, rows, count, cells);
    else if (gate->spec->subject)
        return number_subjects(passage->state, rows, count, cells, err);
    for (uint32_t i = 0; !gate->spec->subject && i < count; i++)
        cells[rows[i]] = EMPTY_CELL;
    return 0;
}
