/* Checks and judges a label in one pass, with no recursion. The whole label is always read, so a
 * fault late in it is never excused by an early match. */
#include "labels/label.h"

#include "base/batch.h"
#include "base/limits.h"
#include "base/word.h"
#include "labels/syntax.h"

/* A quoted token is UTF-8 that is not empty and has no control character, with \" and \\. */
const char *token_quoted_end(const char *at, const char *end)
{
    struct text rest = {at + 1, (size_t)(end - at - 1)};
    while (rest.len) {
        uint32_t point = utf8_next(&rest);
        if (point == '"')
            return rest.data - at > 2 ? rest.data : NULL;
        if (!token_may_have(point))
            return NULL;
        if (point == '\\') {
            point = rest.len ? utf8_next(&rest) : 0;
            if (point != '"' && point != '\\')
                return NULL;
        }
    }
    return NULL;
}

/* The terms read so far within one pair of brackets. */
struct level {
    char joint; /* & or |; 0 until one is met */
    bool holds;
};

static void add_term(struct level *level, bool holds)
{
    if (level->joint == '&')
        level->holds &= holds;
    else
        level->holds |= holds;
}

static bool is_held(const struct auths *auths, const char *token, const char *end)
{
    size_t len = (size_t)(end - token);
    if (*token == '"')
        return auths_has_escaped(auths, (struct text){token + 1, len - 2});
    return auths_has(auths, (struct text){token, len});
}

static const char *fault_at(const char *at, const char *end, bool wants_term)
{
    if (at < end && *at == ' ')
        return "a space is allowed only inside \"quotes\"";
    if (at < end && *at == '!')
        return "there is no negation";
    if (at < end && !token_is_plain(*at) && (*at == '\0' || !strchr("&|()\"", *at)))
        return "a token with other than letters, digits and _ - . : / needs \"quotes\"";
    if (!wants_term)
        return at < end && *at == ')' ? "a ) has no (" : "& or | is missing between two terms";
    if (at < end && *at == '"')
        return "a quoted token must be closed, not be empty, and have no escape but \\\" and \\\\";
    return "a token is missing";
}

/* Gives what is wrong, or NULL. */
static inline const char *evaluate(struct text label, const struct auths *auths, bool *holds)
{
    struct level levels[MAX_NESTING + 1];
    struct level *level = levels;
    *level = (struct level){0};
    for (const char *at = label.data, *end = at + label.len;; level->joint = *at++) {
        for (; at < end && *at == '('; at++) {
            if (level == levels + MAX_NESTING)
                return "brackets may be 64 deep at most";
            *++level = (struct level){0};
        }
        const char *stop = token_end(at, end);
        if (!stop)
            return fault_at(at, end, true);
        add_term(level, is_held(auths, at, stop));
        for (at = stop; at < end && *at == ')' && level > levels; at++, level--)
            add_term(level - 1, level->holds);
        if (at == end) {
            *holds = level->holds;
            return level > levels ? "a ( is never closed" : NULL;
        }
        if (*at != '&' && *at != '|')
            return fault_at(at, end, false);
        if (level->joint && level->joint != *at)
            return "& and | mix only with brackets";
    }
}

enum label_verdict label_judge(struct text label, const struct auths *auths)
{
    bool holds = true;
    if (label.len && evaluate(label, auths, &holds))
        return LABEL_IS_MALFORMED;
    return holds ? LABEL_SHOWS : LABEL_HIDES;
}

const char *label_fault(struct text label)
{
    return label.len ? evaluate(label, &(struct auths){0}, &(bool){0}) : NULL;
}

int label_check(struct text label, struct error *err)
{
    const char *fault = label_fault(label);
    return fault ? fail(err, EINVAL, "bad label '%s': %s", text_shown(label).string, fault) : 0;
}

struct text token_unescape(struct text escaped, char *room)
{
    size_t len = 0;
    for (size_t i = 0; i < escaped.len; i++) {
        i += escaped.data[i] == '\\';
        room[len++] = escaped.data[i];
    }
    return (struct text){room, len};
}

void label_add_token(struct buf *label, struct text token)
{
    size_t plain = 0;
    while (plain < token.len && token_is_plain(token.data[plain]))
        plain++;
    if (plain == token.len) {
        buf_add(label, token.data, token.len);
        return;
    }
    buf_add_char(label, '"');
    for (size_t i = 0; i < token.len; i++) {
        buf_add(label, "\\", token.data[i] == '"' || token.data[i] == '\\');
        buf_add_char(label, token.data[i]);
    }
    buf_add_char(label, '"');
}

bool label_next_token(struct text *rest, struct text *token)
{
    for (const char *at = rest->data, *end = at + rest->len; at < end; at++) {
        const char *stop = token_end(at, end);
        size_t quote = *at == '"';
        if (!stop && quote)
            break;
        if (!stop)
            continue;
        *token = (struct text){at + quote, (size_t)(stop - at) - 2 * quote};
        *rest = (struct text){stop, (size_t)(end - stop)};
        return true;
    }
    return false;
}

/* The length with the first and last eight bytes is the whole of a short label. */
struct judged_label {
    uint64_t head, tail;
    const char *text;
    uint32_t len;
    uint8_t shows;
};

void labels_judge_column(const struct cell *labels, const uint32_t *rows, uint32_t count,
                         const struct auths *auths, uint8_t *shows)
{
    struct judged_label recent[256];
    for (size_t i = 0; i < 256; i++)
        recent[i] = (struct judged_label){.shows = 1}; /* the empty label */
    for (uint32_t i = 0; i < count; i++) {
        struct cell label = labels[rows[i]];
        uint64_t head = word_prefix(label.text, label.len);
        uint64_t tail = word_at(label.text + (label.len > 8 ? label.len - 8 : 0));
        tail &= -(uint64_t)(label.len > 8);
        struct judged_label *seen =
            &recent[(head + tail * 31 + label.len) * 0x9E3779B97F4A7C15U >> 56];
        if (((seen->head ^ head) | (seen->tail ^ tail) | (seen->len ^ label.len)) ||
            (label.len > 16 && memcmp(seen->text, label.text, label.len) != 0))
            *seen = (struct judged_label){head, tail, label.text, label.len,
                                          label_judge(cell_text(label), auths) == LABEL_SHOWS};
        shows[rows[i]] = seen->shows;
    }
}
