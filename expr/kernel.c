/* The loops that run probes. In each, the usual cell takes no branch that depends on its answer. */
#include "expr/probe.h"

#define HOT static inline __attribute__((always_inline))
#define RARE static __attribute__((noinline))

enum { CHECK_EVERY = 16 };

/* The truths for one cell. `count` is the number of spans, where that makes a better loop. */
typedef unsigned cell_test(const struct probe *probe, const struct probe_kernel *kernel,
                           uint32_t count, const struct cell *cell);

HOT void kernel_with(cell_test *test, uint32_t spans, const struct probe *probe,
                     const struct probe_kernel *kernel, uint8_t *restrict truths)
{
    const struct cell *cells = kernel->columns[probe->slot].cells;
    const uint32_t *rows = kernel->rows;
    bool left_open = false;
    uint32_t done = probe_run_vectors(probe, kernel, truths, &left_open);
    for (uint32_t i = 0; left_open && i < done; i++)
        if (truths[i] == MAY_BE_ANY)
            truths[i] = (uint8_t)test(probe, kernel, spans, &cells[rows[i]]);
    for (uint32_t i = done, count = kernel->count; i < count; i++)
        truths[i] = (uint8_t)test(probe, kernel, spans, &cells[rows[i]]);
}

HOT bool has_no_text(const struct cell *cell)
{
    return __builtin_expect(!cell->len || (cell->flags & (CELL_MISSING | CELL_FAULT)), 0);
}

HOT unsigned without_text(const struct cell *cell)
{
    return cell->flags & CELL_FAULT ? MAY_BE_ANY : MAY_BE_NULL;
}

static unsigned without_reading(enum readout readout)
{
    return readout == READOUT_MISSING ? MAY_BE_NULL : MAY_BE_ANY;
}

/* Given the orders of a value against the ends; an end that is no bound gives 1 or -1. */
HOT bool is_within(const struct span *span, int against_low, int against_high)
{
    return (against_low >= span->low_excluded) & (-against_high >= span->high_excluded);
}

RARE unsigned test_any_number(const struct probe *probe, const struct cell *cell)
{
    struct number number;
    enum readout readout = number_read_any(*cell, &number);
    if (readout != READOUT_OK)
        return without_reading(readout);
    if (!probe_takes_unit(probe, number.unit))
        return MAY_BE_ANY;
    bool found = false;
    for (const struct span *span = probe->spans; span < probe->spans + probe->count; span++)
        found |= is_within(span, span->low ? number_compare(&number, &span->low->number) : 1,
                           span->high ? number_compare(&number, &span->high->number) : -1);
    return truth_of(found);
}

HOT unsigned test_number(const struct probe *probe, const struct probe_kernel *kernel,
                         uint32_t count, const struct cell *cell)
{
    (void)kernel;
    struct short_number number;
    if (__builtin_expect(!number_read_short(*cell, &number), 0))
        return test_any_number(probe, cell);
    const struct unit_range *ranges = probe->ranges + (size_t)number.scale * count;
    bool found = false;
    for (uint32_t i = 0; i < count; i++)
        found |= (uint64_t)(number.units - ranges[i].first) < ranges[i].count;
    return truth_of(found);
}

HOT unsigned test_time(const struct probe *probe, const struct probe_kernel *kernel, uint32_t count,
                       const struct cell *cell)
{
    struct moment moment;
    enum readout readout = moment_read(*cell, &moment);
    if (readout != READOUT_OK)
        return without_reading(readout);
    if (moment.is_clock != probe->has_clocks ||
        (moment.form && clock_forms_clash(moment.form | probe->clock_forms)) ||
        (moment_is_guessed(moment, cell->flags) && kernel->for_rule))
        return MAY_BE_ANY;
    bool found = false;
    for (const struct span *span = probe->spans; span < probe->spans + count; span++)
        found |= is_within(span, span->low ? moment_compare(moment, span->low->moment) : 1,
                           span->high ? moment_compare(moment, span->high->moment) : -1);
    return truth_of(found);
}

HOT unsigned test_text(const struct probe *probe, const struct probe_kernel *kernel, uint32_t count,
                       const struct cell *cell)
{
    (void)count;
    if (has_no_text(cell))
        return without_text(cell);
    if (kernel->for_rule)
        return MAY_BE_ANY;
    const struct span *span = probe->spans;
    struct text text = cell_text(*cell);
    return truth_of(is_within(span, span->low ? text_compare(text, cell_text(span->low->cell)) : 1,
                              span->high ? text_compare(text, cell_text(span->high->cell)) : -1));
}

RARE unsigned test_whole_word(const struct probe *probe, const struct cell *cell)
{
    for (uint32_t i = 0; i < probe->count; i++)
        if (text_equal(cell_text(*cell), cell_text(probe->spans[i].low->cell)))
            return MAY_BE_TRUE;
    return MAY_BE_FALSE;
}

/* A cell as a rule compares it. Empty, too, if that is left to the row evaluator. */
static struct text folded_cell(const struct cell *cell, int32_t *room)
{
    if (cell->len > FOLD_SHORT)
        return (struct text){0};
    return text_unwrap(fold_text(cell_text(*cell), FOLD_CASE, room));
}

/* Whether the first character is sure to fold to a start that no word has. It settles most cells
 * beyond ASCII, for a fraction of the cost of folding them. */
static bool starts_otherwise(const struct probe *probe, const struct cell *cell)
{
    uint32_t initial = fold_initial(cell_text(*cell));
    for (uint32_t i = 0; initial && i < probe->count; i++)
        if (!probe->initials[i] || probe->initials[i] == initial)
            return false;
    return initial;
}

RARE unsigned test_folded_word(const struct probe *probe, const struct cell *cell)
{
    if (starts_otherwise(probe, cell))
        return MAY_BE_FALSE;
    bool is_same = test_whole_word(probe, cell) == MAY_BE_TRUE;
    if (is_same && probe_has_plain_ends(*cell))
        return MAY_BE_TRUE;
    int32_t room[FOLD_SHORT_ROOM / sizeof(int32_t)];
    struct text text = folded_cell(cell, room);
    if (!text.len || is_same)
        return text.len ? MAY_BE_TRUE : MAY_BE_ANY;
    for (uint32_t i = 0; i < probe->count; i++)
        if (!probe->folded[i].data || text_equal(text, probe->folded[i]))
            return MAY_BE_ANY;
    return MAY_BE_FALSE;
}

HOT unsigned test_word(const struct probe *probe, const struct probe_kernel *kernel, uint32_t count,
                       const struct cell *cell)
{
    (void)kernel;
    if (has_no_text(cell))
        return without_text(cell);
    uint64_t head = probe_head(*cell);
    bool found = false;
    for (uint32_t i = 0; i < count; i++)
        found |= !((head ^ probe->heads[i]) & ~probe->case_bits) &
                 (cell->len == probe->spans[i].low->cell.len);
    if (__builtin_expect(found * cell->len > 8, 0))
        return test_whole_word(probe, cell);
    return truth_of(found);
}

/* Two plain texts whose heads differ by more than the bit for letter case do not fold alike. */
HOT unsigned test_rule_word(const struct probe *probe, const struct probe_kernel *kernel,
                            uint32_t count, const struct cell *cell)
{
    (void)kernel;
    if (has_no_text(cell))
        return without_text(cell);
    uint64_t head = probe_head(*cell);
    unsigned found = 0;
    unsigned near = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t difference = head ^ probe->heads[i];
        found |= !difference & (cell->len == probe->spans[i].low->cell.len) & (cell->len <= 8);
        near |= !(difference & ~UINT64_C(0x2020202020202020));
    }
    if (__builtin_expect(near != found || !(probe->all_plain & probe_is_plain(*cell, head)), 0))
        return test_folded_word(probe, cell);
    return truth_of(found);
}

/* A rule finds nothing to ignore in it but letter case. */
HOT bool is_clean(const struct cell *cell)
{
    return probe_has_plain_ends(*cell) && text_is_printable(cell_text(*cell));
}

RARE bool may_fold_to_nothing(const struct cell *cell)
{
    int32_t room[FOLD_SHORT_ROOM / sizeof(int32_t)];
    return !folded_cell(cell, room).len;
}

HOT unsigned test_null(const struct probe *probe, const struct probe_kernel *kernel, uint32_t count,
                       const struct cell *cell)
{
    (void)probe, (void)count;
    if ((cell->flags & CELL_FAULT) || (kernel->for_rule && cell->len &&
                                       !probe_has_plain_ends(*cell) && may_fold_to_nothing(cell)))
        return MAY_BE_ANY;
    return truth_of(cell_is_null(*cell));
}

/* As text_holds(), without the cost of a call for each short cell. Both texts have PADDING. */
HOT bool holds_part(const struct probe *probe, const struct cell *cell)
{
    struct text part = probe->part;
    if (part.len > cell->len || (cell->len > 256 && part.len > 32)) /* else it could be slow */
        return text_holds(cell_text(*cell), part, probe->place);
    size_t last = cell->len - part.len;
    if (probe->place != PLACE_ANYWHERE) {
        struct cell end = {cell->text + (probe->place == PLACE_END ? last : 0), part.len, 0};
        bool same = probe_head(end) == probe_head((struct cell){part.data, end.len, 0});
        return part.len <= 8 ? same : same && !memcmp(end.text, part.data, part.len);
    }
    /* Sixteen places at once, by the first and last byte of the part. */
    typedef char bytes __attribute__((vector_size(16)));
    for (size_t at = 0; at <= last; at += 16) {
        bytes front;
        bytes back;
        memcpy(&front, cell->text + at, sizeof front);
        memcpy(&back, cell->text + at + part.len - 1, sizeof back);
        bytes both = (bytes)((front == part.data[0]) & (back == part.data[part.len - 1]));
        uint64_t halves[2];
        memcpy(halves, &both, sizeof halves);
        for (size_t half = 0; half < 2; half++) {
            for (uint64_t hits = le64toh(halves[half]) & 0x0101010101010101U; hits;
                 hits &= hits - 1) {
                size_t start = at + 8 * half + (size_t)__builtin_ctzll(hits) / 8;
                if (start <= last && !memcmp(cell->text + start, part.data, part.len))
                    return true;
            }
        }
    }
    return false;
}

/* For a clean cell: false only if the part is not there in any letter case. */
static bool may_hold_part(const struct probe *probe, struct text text)
{
    struct text part = probe->part;
    if (text.len > 256 || !text_is_printable(part))
        return true;
    if (part.len > text.len)
        return false;
    size_t last = probe->place == PLACE_START ? 0 : text.len - part.len;
    for (size_t at = probe->place == PLACE_END ? last : 0; at <= last; at++) {
        size_t same = 0;
        while (same < part.len && !((text.data[at + same] ^ part.data[same]) & ~0x20))
            same++;
        if (same == part.len)
            return true;
    }
    return false;
}

HOT unsigned test_part(const struct probe *probe, const struct probe_kernel *kernel, uint32_t count,
                       const struct cell *cell)
{
    (void)count;
    if (has_no_text(cell))
        return without_text(cell);
    bool found = holds_part(probe, cell);
    if (kernel->for_rule && (!is_clean(cell) || (!found && may_hold_part(probe, cell_text(*cell)))))
        return MAY_BE_ANY;
    return truth_of(found);
}

static unsigned test_pattern(const struct probe *probe, const struct probe_kernel *kernel,
                             const struct cell *cell)
{
    if (has_no_text(cell))
        return without_text(cell);
    struct text text = cell_text(*cell);
    const struct patterns *patterns = probe->patterns;
    if (kernel->for_rule && !is_clean(cell))
        return MAY_BE_ANY;
    enum match found = pattern_match(patterns->written, kernel->matcher, text);
    if (found > MATCH_YES ||
        (kernel->for_rule && pattern_match(patterns->caseless, kernel->matcher, text) != found))
        return MAY_BE_ANY;
    if (kernel->for_rule && found == MATCH_NO && patterns->folded)
        return MAY_BE_ANY;
    return truth_of(found == MATCH_YES);
}

/* A cancelled job leaves the rest undecided, and the row evaluator reports it. So does a cell
 * that a `where` finds too hard, or each one like it would be tried twice. */
static void kernel_pattern(const struct probe *probe, const struct probe_kernel *kernel,
                           uint8_t *truths)
{
    const struct cell *cells = kernel->columns[probe->slot].cells;
    struct error err;
    memset(truths, MAY_BE_ANY, kernel->count);
    for (uint32_t i = 0; i < kernel->count; i++) {
        if (i % CHECK_EVERY == 0 && kernel->job && job_yield(kernel->job, &err))
            return;
        truths[i] = (uint8_t)test_pattern(probe, kernel, &cells[kernel->rows[i]]);
        if (truths[i] == MAY_BE_ANY && !kernel->for_rule)
            return;
    }
}

/* A loop of its own for a single span, which is the usual case. */
HOT void kernel_spans(cell_test *test, const struct probe *probe, const struct probe_kernel *kernel,
                      uint8_t *truths)
{
    if (probe->count == 1)
        kernel_with(test, 1, probe, kernel, truths);
    else
        kernel_with(test, probe->count, probe, kernel, truths);
}

void probe_run(const struct probe *probe, const struct probe_kernel *kernel, uint8_t *truths)
{
    switch (probe->kind) {
    case PROBE_NUMBERS:
        kernel_spans(test_number, probe, kernel, truths);
        break;
    case PROBE_TIMES:
        kernel_spans(test_time, probe, kernel, truths);
        break;
    case PROBE_TEXTS:
        kernel_with(test_text, 1, probe, kernel, truths);
        break;
    case PROBE_WORDS:
        if (kernel->for_rule)
            kernel_spans(test_rule_word, probe, kernel, truths);
        else
            kernel_spans(test_word, probe, kernel, truths);
        break;
    case PROBE_NULL:
        kernel_with(test_null, 0, probe, kernel, truths);
        break;
    case PROBE_PART:
        kernel_with(test_part, 0, probe, kernel, truths);
        break;
    case PROBE_PATTERN:
        kernel_pattern(probe, kernel, truths);
        break;
    }
}
