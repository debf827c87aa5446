/* A probe: a test of one column against constants, laid out for tight loops and for zones.
 *
 * A probe need not know every answer. Where it says MAY_BE_ANY, the row evaluator decides. */
#pragma once

#include "base/word.h"
#include "expr/function.h"

enum probe_kind {
    PROBE_NUMBERS, /* in one of the spans */
    PROBE_TIMES,   /* likewise */
    PROBE_TEXTS,   /* likewise */
    PROBE_WORDS,   /* likewise, and each span is a single text */
    PROBE_NULL,
    PROBE_PART, /* holds `part` at `place` */
    PROBE_PATTERN,
};

/* A NULL end is no bound. */
struct span {
    const struct value *low, *high;
    bool low_excluded, high_excluded;
};

/* The units that a span holds at one scale: `count` of them, from `first`. */
struct unit_range {
    int64_t first;
    uint64_t count;
};

struct probe {
    enum probe_kind kind;
    uint32_t slot;
    uint32_t count; /* of spans */
    struct span *spans;
    struct unit_range *ranges; /* for PROBE_NUMBERS: all spans at scale 0, then at 1, and so on */
    uint64_t *heads;           /* for PROBE_WORDS: probe_head() of each */
    struct text *folded;       /* for PROBE_WORDS: each as a rule compares it, or NULL data */
    uint32_t *initials;        /* for PROBE_WORDS: fold_initial() of each of those */
    bool all_plain;            /* for PROBE_WORDS: probe_is_plain() of each */
    uint64_t case_bits;     /* for PROBE_WORDS of `true` and `false`: what a head may differ by */
    struct unit_span units; /* for PROBE_NUMBERS: those of the constants */
    bool has_clocks;        /* for PROBE_TIMES: the constants are times of day */
    uint8_t clock_forms;    /* for PROBE_TIMES: those of the constants */
    struct text part;
    enum text_place place;
    const struct patterns *patterns;
};

/* The rows that a probe is run over. */
struct probe_kernel {
    const struct column *columns;
    const uint32_t *rows;
    uint32_t count;
    bool for_rule; /* an answer must also hold with text folded and unwrapped */
    struct matcher *matcher;
    struct job *job;
};

/* Gives the node a probe, if it is of a shape that has one. */
int probe_prepare(struct arena *arena, struct node *node, struct error *err);
/* Writes a set of truths for each row of the kernel, in order. */
void probe_run(const struct probe *probe, const struct probe_kernel *kernel, uint8_t *truths);
/* Does the first rows with vector instructions, where it can, and gives how many. `left_open` is
 * set if some of them are MAY_BE_ANY. */
uint32_t probe_run_vectors(const struct probe *probe, const struct probe_kernel *kernel,
                           uint8_t *truths, bool *left_open);

/* Whether a number with this unit can be compared with every constant. */
static inline bool probe_takes_unit(const struct probe *probe, unit_id unit)
{
    return !units_clash(unit, probe->units.low) && !units_clash(unit, probe->units.high);
}

/* The first 8 bytes, with zeros past the end. */
static inline uint64_t probe_head(struct cell cell)
{
    unsigned half = 4 * (cell.len < 8 ? cell.len : 8);
    return word_at(cell.text) & ~(UINT64_MAX << half << half);
}

/* For a cell that is not empty: it starts and ends with ASCII that text_unwrap() leaves, and that
 * can be seen. Both quotes come before `(`. */
static inline bool probe_has_plain_ends(struct cell cell)
{
    return ((uint8_t)(cell.text[0] - '(') <= '~' - '(') &
           ((uint8_t)(cell.text[cell.len - 1] - '!') <= '~' - '!');
}

/* That, and its head is printable ASCII. */
static inline bool probe_is_plain(struct cell cell, uint64_t head)
{
    const uint64_t ones = UINT64_MAX / 255;
    unsigned half = 4 * (cell.len < 8 ? cell.len : 8);
    uint64_t others = head | (head + ones) | ((head - ' ' * ones) & ~(UINT64_MAX << half << half));
    return !(others & ones << 7) & probe_has_plain_ends(cell);
}
