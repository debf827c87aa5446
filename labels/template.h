/* Tokens and labels with places for values, such as `patient:{patient}|audit`.
 *
 * A value is only ever part of one token, whatever it holds. A token is held by nobody if one of
 * its values is empty, or if no label could spell it. `{{` and `}}` stand for braces. */
#pragma once

#include "base/batch.h"
#include "base/buf.h"
#include "labels/auths.h"

enum { MOST_TEMPLATE_NAMES = 16, MOST_COMPUTED_TOKENS = 8, MOST_TEMPLATE_TOKENS = 64 };

/* The names between braces, each once. Values are given in this order. */
struct template_names {
    const char *items[MOST_TEMPLATE_NAMES];
    uint32_t count;
};

struct token_template {
    struct template_piece {
        struct text text; /* has PADDING */
        int name;         /* of the value after the text; -1 in the last piece */
    } * pieces;
};

/* For a token that is raw, as an authorisation is. It adds to `names`. EINVAL says what is wrong.
 */
int token_template_parse(struct arena *arena, struct text source, struct template_names *names,
                         struct token_template *template, struct error *err);
/* `room` has LONGEST_TOKEN and PADDING. The token is empty if nobody can hold it. */
struct text token_template_fill(const struct token_template *template, const struct text *values,
                                char *room);
/* False if no values would make it this token, as far as its two ends tell. */
bool token_template_may_give(const struct token_template *template, struct text token);
/* For a template with one place: the value that makes it this token. Else it is empty. */
struct text token_template_value(const struct token_template *template, struct text token);

struct label_template {
    struct template_names names;
    /* The rest is the template's own. Tokens with values come first. */
    struct token_template tokens[MOST_TEMPLATE_TOKENS];
    uint32_t computed_count, fixed_count;
    const uint8_t *shape; /* the label, with a byte for each token */
};

/* `*template` is NULL for a sound label that has no braces. EINVAL says what is wrong. */
int label_template_parse(struct arena *arena, const char *label, struct label_template **template,
                         struct error *err);
/* Appends one row's label, less the tokens that nobody can hold; a malformed one if nobody can
 * satisfy it. `cells` has a column for each name. */
void label_template_write(const struct label_template *template, const struct cell *const *cells,
                          uint32_t row, struct buf *label);

/* Says what label_judge() would of those labels, without writing them. */
struct template_judge {
    const struct label_template *template;
    const struct auths *auths;
    unsigned may_hold;                     /* a bit for each token with values */
    bool shows[1 << MOST_COMPUTED_TOKENS]; /* by which of those are held */
    /* Most rows are somebody else's. A Bloom filter of the values in the reader's own tokens says
     * so without making a token. */
    unsigned filtered; /* a bit for each token that it is for */
    uint64_t filter[1024];
};

void template_judge_begin(struct template_judge *judge, const struct label_template *template,
                          const struct auths *auths);
/* Sets `shows[row]` for those of `rows` whose label is satisfied, and leaves the others. */
void template_judge_rows(const struct template_judge *judge, const struct cell *const *cells,
                         const uint32_t *rows, uint32_t count, uint8_t *shows);
