#include "labels/template.h"

#include "base/hash.h"
#include "base/util.h"
#include "labels/label.h"
#include "labels/syntax.h"

enum { LONGEST_TEMPLATE = 1024, FIRST_TOKEN = 0x80 };

static int add_name(struct arena *arena, struct text name, struct template_names *names,
                    int *number, struct error *err)
{
    if (!(name = text_trim(name)).len)
        return fail(err, EINVAL, "{} needs a name");
    for (*number = 0; *number < (int)names->count; ++*number)
        if (text_same_name(text_of(names->items[*number]), name))
            return 0;
    if (names->count == MOST_TEMPLATE_NAMES)
        return fail(err, EINVAL, "it may have %d names at most", MOST_TEMPLATE_NAMES);
    return (names->items[names->count++] = arena_copy(arena, name.data, name.len))
               ? 0
               : fail_memory(err);
}

/* Takes the text up to the next place, and that place. `text` has room. */
static int take_piece(struct arena *arena, struct text *rest, struct template_names *names,
                      char *text, struct template_piece *piece, struct error *err)
{
    *piece = (struct template_piece){{text, 0}, -1};
    while (rest->len) {
        const char *at = rest->data, *end = at + rest->len;
        const bool is_brace = *at == '{' || *at == '}';
        if (is_brace && !(rest->len > 1 && at[1] == *at)) {
            const char *close = *at == '{' ? memchr(at, '}', rest->len) : NULL;
            if (!close || memchr(at + 1, '{', (size_t)(close - at - 1)))
                return fail(err, EINVAL, "a %c has no partner", *at);
            *rest = (struct text){close + 1, (size_t)(end - close - 1)};
            return add_name(arena, (struct text){at + 1, (size_t)(close - at - 1)}, names,
                            &piece->name, err);
        }
        text[piece->text.len++] = *at;
        *rest = (struct text){at + 1 + is_brace, rest->len - 1 - is_brace};
    }
    return 0;
}

int token_template_parse(struct arena *arena, struct text source, struct template_names *names,
                         struct token_template *template, struct error *err)
{
    char *text = arena_alloc(arena, source.len);
    template->pieces = NULL;
    for (size_t count = 0;; count++) {
        struct template_piece *pieces =
            arena_extend(arena, template->pieces, count, sizeof *pieces);
        int rc = text && pieces ? take_piece(arena, &source, names, text, &pieces[count], err)
                                : fail_memory(err);
        template->pieces = pieces;
        if (rc || pieces[count].name < 0)
            return rc;
        text += pieces[count].text.len;
    }
}

/* It does not look at what the values hold, and they have PADDING. */
static inline struct text join_pieces(const struct token_template *template,
                                      const struct text *values, char *room)
{
    char *out = room;
    for (const struct template_piece *piece = template->pieces;; piece++) {
        const struct text value = piece->name < 0 ? (struct text){0} : values[piece->name];
        if ((size_t)(out - room) + piece->text.len + value.len > LONGEST_TOKEN ||
            (piece->name >= 0 && !value.len))
            return (struct text){room, 0};
        out = piece->text.len ? text_copy_padded(out, piece->text) : out;
        if (piece->name < 0)
            return (struct text){room, (size_t)(out - room)};
        out = text_copy_padded(out, value);
    }
}

static bool can_be_spelled(struct text token)
{
    while (token.len)
        if (!token_may_have(utf8_next(&token)))
            return false;
    return true;
}

struct text token_template_fill(const struct token_template *template, const struct text *values,
                                char *room)
{
    const struct text token = join_pieces(template, values, room);
    return can_be_spelled(token) ? token : (struct text){room, 0};
}

bool token_template_may_give(const struct token_template *template, struct text token)
{
    const struct template_piece *first = template->pieces, *last = first;
    while (last->name >= 0)
        last++;
    if (first == last)
        return text_equal(first->text, token);
    return token.len > first->text.len + last->text.len &&
           text_equal(first->text, (struct text){token.data, first->text.len}) &&
           text_equal(last->text,
                      (struct text){token.data + token.len - last->text.len, last->text.len});
}

struct text token_template_value(const struct token_template *template, struct text token)
{
    const struct template_piece *pieces = template->pieces;
    if (pieces[0].name < 0 || pieces[1].name >= 0 || !token_template_may_give(template, token))
        return (struct text){token.data, 0};
    return (struct text){token.data + pieces[0].text.len,
                         token.len - pieces[0].text.len - pieces[1].text.len};
}

/* The label with a letter in place of each name and each brace, so that it reads as any other. */
static char *without_places(struct arena *arena, const char *label)
{
    char *plain = arena_string(arena, label);
    for (char *at = plain; at && (at = strpbrk(at, "{}"));) {
        const char *close = *at == '{' && at[1] != '{' ? strchr(at, '}') : NULL;
        memset(at, 'x', close ? (size_t)(close + 1 - at) : 1U + (at[1] == *at));
    }
    return plain;
}

static int add_token(struct arena *arena, struct text written, struct label_template *template,
                     uint8_t *byte, struct error *err)
{
    char raw[LONGEST_TEMPLATE];
    struct token_template token;
    const size_t quote = *written.data == '"';
    struct text text = {written.data + quote, written.len - 2 * quote};
    int rc = token_template_parse(arena, quote ? token_unescape(text, raw) : text, &template->names,
                                  &token, err);
    if (rc)
        return rc;
    const bool is_computed = token.pieces->name >= 0;
    const uint32_t number =
        is_computed ? template->computed_count++ : MOST_COMPUTED_TOKENS + template->fixed_count++;
    if (number >= (is_computed ? MOST_COMPUTED_TOKENS : MOST_TEMPLATE_TOKENS))
        return fail(err, EINVAL, "it may have %d tokens with names in them, and %d others",
                    MOST_COMPUTED_TOKENS, MOST_TEMPLATE_TOKENS - MOST_COMPUTED_TOKENS);
    template->tokens[number] = token;
    *byte = (uint8_t)(FIRST_TOKEN + number);
    return 0;
}

static int read_label(struct arena *arena, const char *label, struct label_template *template,
                      struct error *err)
{
    const size_t len = strlen(label);
    const char *plain = without_places(arena, label);
    uint8_t *shape = arena_zeroed(arena, len + 1);
    if (!plain || !(template->shape = shape))
        return fail_memory(err);
    if (len > LONGEST_TEMPLATE)
        return fail(err, EINVAL, "with names in it, it may have %d bytes", LONGEST_TEMPLATE);
    if (label_fault(text_of(plain)))
        return fail(err, EINVAL, "%s", label_fault(text_of(plain)));
    int rc = 0;
    for (size_t at = 0; !rc && at < len; shape++) {
        const char *end = token_end(plain + at, plain + len);
        const size_t width = end ? (size_t)(end - plain) - at : 1;
        *shape = (uint8_t)label[at];
        rc = end ? add_token(arena, (struct text){label + at, width}, template, shape, err) : 0;
        at += width;
    }
    return rc;
}

int label_template_parse(struct arena *arena, const char *label, struct label_template **template,
                         struct error *err)
{
    *template = NULL;
    if (!strpbrk(label, "{}"))
        return label_check(text_of(label), err);
    if (!(*template = ARENA_NEW(arena, struct label_template, 1)))
        return fail_memory(err);
    return read_label(arena, label, *template, err)
               ? fail_within(err, "bad label '%s'", text_shown(text_of(label)).string)
               : 0;
}

/* A walk over a shape, which finds whether it holds if the tokens that count do. */
struct shape_walk {
    const uint8_t *at;
    uint64_t counts;           /* a bit for each token */
    const struct text *tokens; /* to be written, if they count */
    struct buf *out;           /* or NULL */
};

static void put(struct shape_walk *walk, uint8_t sign)
{
    if (walk->out)
        buf_add_char(walk->out, (char)sign);
}

static bool walk_terms(struct shape_walk *walk);

static bool walk_term(struct shape_walk *walk)
{
    const uint8_t first = *walk->at++;
    if (first == '(') {
        put(walk, '(');
        const bool holds = walk_terms(walk);
        put(walk, *walk->at++);
        return holds;
    }
    const bool holds = walk->counts >> (first - FIRST_TOKEN) & 1;
    if (holds && walk->out)
        label_add_token(walk->out, walk->tokens[first - FIRST_TOKEN]);
    return holds;
}

static bool walk_terms(struct shape_walk *walk)
{
    bool any = false, all = true;
    for (uint8_t joint = 0;; joint = *walk->at++) {
        const size_t before = walk->out ? walk->out->len : 0;
        if (any)
            put(walk, joint);
        const bool holds = walk_term(walk);
        if (!holds && walk->out)
            walk->out->len = before;
        any |= holds;
        all &= holds;
        if (*walk->at != '&' && *walk->at != '|')
            return joint == '&' ? all : any;
    }
}

static inline void take_values(const struct label_template *template,
                               const struct cell *const *cells, uint32_t row, struct text *values)
{
    for (uint32_t i = 0; i < template->names.count; i++) {
        const struct cell cell = cells[i][row];
        if (cell_is_null(cell) || (cell.flags & CELL_FAULT))
            values[i] = (struct text){cell.text, 0};
        else if ((int8_t)cell.text[0] <= ' ' || (int8_t)cell.text[cell.len - 1] <= ' ')
            values[i] = text_trim(cell_text(cell));
        else
            values[i] = cell_text(cell);
    }
}

void label_template_write(const struct label_template *template, const struct cell *const *cells,
                          uint32_t row, struct buf *label)
{
    char rooms[MOST_COMPUTED_TOKENS][LONGEST_TOKEN + PADDING];
    struct text values[MOST_TEMPLATE_NAMES], tokens[MOST_TEMPLATE_TOKENS];
    struct shape_walk walk = {template->shape, UINT64_MAX << MOST_COMPUTED_TOKENS, tokens, label};
    take_values(template, cells, row, values);
    for (uint32_t i = 0; i < template->computed_count; i++) {
        tokens[i] = token_template_fill(&template->tokens[i], values, rooms[i]);
        walk.counts |= (uint64_t)(tokens[i].len > 0) << i;
    }
    for (uint32_t i = MOST_COMPUTED_TOKENS; i < MOST_COMPUTED_TOKENS + template->fixed_count; i++)
        tokens[i] = template->tokens[i].pieces->text;
    const size_t start = label->len;
    if (!walk_terms(&walk)) {
        label->len = start;
        buf_add_char(label, '!');
    }
}

static inline uint16_t filter_bit(struct text value, uint32_t token)
{
    return (uint16_t)key_hash(value, token);
}

/* Only for a token with one place, and for a reader who would not fill the filter. */
static void add_to_filter(struct template_judge *judge, uint32_t number)
{
    enum { MOST_FILTERED = 32768 };
    const struct token_template *token = &judge->template->tokens[number];
    const size_t count = auths_count(judge->auths);
    char room[LONGEST_TOKEN + PADDING] = "";
    if (token->pieces[1].name >= 0 || judge->auths->holds_all || count > MOST_FILTERED)
        return;
    judge->filtered |= 1U << number;
    for (size_t i = 0; i < count; i++) {
        const struct text value = token_template_value(token, auths_at(judge->auths, i));
        if (!value.len || value.len > LONGEST_TOKEN)
            continue;
        const uint16_t bit =
            filter_bit((struct text){memcpy(room, value.data, value.len), value.len}, number);
        judge->filter[bit / 64] |= UINT64_C(1) << bit % 64;
    }
}

static inline unsigned pass_filter(const struct template_judge *judge, const struct text *values)
{
    unsigned passed = judge->may_hold & ~judge->filtered;
    for (unsigned left = judge->filtered; left; left &= left - 1) {
        const uint32_t number = (uint32_t)__builtin_ctz(left);
        const uint16_t bit =
            filter_bit(values[judge->template->tokens[number].pieces->name], number);
        passed |= (unsigned)(judge->filter[bit / 64] >> bit % 64 & 1) << number;
    }
    return passed;
}

void template_judge_begin(struct template_judge *judge, const struct label_template *template,
                          const struct auths *auths)
{
    uint64_t fixed = 0;
    *judge = (struct template_judge){template, auths, .may_hold = 0};
    for (uint32_t i = MOST_COMPUTED_TOKENS; i < MOST_COMPUTED_TOKENS + template->fixed_count; i++)
        fixed |= (uint64_t)auths_has(auths, template->tokens[i].pieces->text) << i;
    for (uint32_t i = 0; i < template->computed_count; i++)
        judge->may_hold |= (unsigned)auths_has_prefix(auths, template->tokens[i].pieces->text) << i;
    for (unsigned held = 0; held >> template->computed_count == 0; held++)
        judge->shows[held] =
            walk_terms(&(struct shape_walk){template->shape, .counts = fixed | held});
    for (uint32_t i = 0; !judge->shows[0] && i < template->computed_count; i++)
        if (judge->may_hold >> i & 1)
            add_to_filter(judge, i);
}

void template_judge_rows(const struct template_judge *judge, const struct cell *const *cells,
                         const uint32_t *rows, uint32_t count, uint8_t *shows)
{
    const struct label_template *template = judge->template;
    char room[LONGEST_TOKEN + PADDING];
    struct text values[MOST_TEMPLATE_NAMES];
    for (uint32_t i = 0; judge->shows[judge->may_hold] && i < count; i++) {
        unsigned held = 0;
        take_values(template, cells, rows[i], values);
        for (unsigned left = pass_filter(judge, values); left; left &= left - 1) {
            const struct text token =
                join_pieces(&template->tokens[__builtin_ctz(left)], values, room);
            if (token.len && auths_has(judge->auths, token) && can_be_spelled(token))
                held |= left & -left;
        }
        shows[rows[i]] |= judge->shows[held];
    }
}
