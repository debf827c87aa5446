#include "expr/token.h"

#include "base/cursor.h"
#include "base/moment.h"
#include "base/util.h"

static bool take_word_point(struct text *rest)
{
    char byte = cursor_peek(*rest, 0);
    if (ascii_letter(byte) || ascii_digit(byte) || byte == '_' || byte == '.') {
        cursor_skip(rest, 1);
        return true;
    }
    if (!(byte & 0x80))
        return false;
    struct text after = *rest;
    uint32_t point = utf8_next(&after);
    /* Pasted quotes, dashes and signs would otherwise pass for bare text and match nothing. */
    bool mark = (point >= 0x2000 && point <= 0x206F) || (point >= 0x2200 && point <= 0x22FF);
    if (mark || !text_trim((struct text){rest->data, rest->len - after.len}).len)
        return false;
    *rest = after;
    return true;
}

static bool take_number(struct text *rest)
{
    struct text after = *rest;
    size_t digits = cursor_digits(&after).len;
    if (cursor_take(&after, "."))
        digits += cursor_digits(&after).len;
    struct text exponent = after;
    if (cursor_take(&exponent, "e")) {
        if (!cursor_take(&exponent, "-"))
            cursor_take(&exponent, "+");
        if (cursor_digits(&exponent).len)
            after = exponent;
    }
    if (!digits || take_word_point(&after))
        return false;
    *rest = after;
    return true;
}

/* Whether the text starts as a date does, which must never be taken for a sum or a quotient. */
static bool looks_like_date(struct text rest)
{
    size_t first = cursor_digits(&rest).len;
    const char *mark = cursor_take(&rest, "-") ? "-" : "/";
    if (*mark == '/' && !cursor_take(&rest, "/"))
        return false;
    struct text second = cursor_digits(&rest);
    size_t third = cursor_take(&rest, mark) ? cursor_digits(&rest).len : 0;
    if (second.len < 1 || second.len > 2)
        return false;
    if (first != 4)
        return first >= 1 && first <= 2 && third == 4;
    if (third)
        return third <= 2;
    return *mark == '-' && second.len == 2 && text_compare(second, text_of("12")) <= 0;
}

static void take_time(struct text *rest)
{
    size_t len = 0;
    for (char byte; (byte = cursor_peek(*rest, len)); len++) {
        bool before_clock = byte == ' ' && ascii_digit(cursor_peek(*rest, len + 1));
        if (!ascii_digit(byte) && !ascii_letter(byte) && !strchr("-+:./", byte) && !before_clock)
            break;
    }
    cursor_skip(rest, len);
}

static bool is_quote(char byte)
{
    return byte == '\'' || byte == '"';
}

static bool take_quoted(struct text *rest)
{
    for (size_t at = 1; at < rest->len; at++) {
        if (rest->data[at] == rest->data[0] && cursor_peek(*rest, ++at) != rest->data[0]) {
            cursor_skip(rest, at);
            return true;
        }
    }
    return false;
}

/* Any other character is a symbol too, which the parser will not expect. */
static void take_symbol(struct text *rest)
{
    static const char *const pairs[] = {"<=", ">=", "<>", "!=", "!~", "=="};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (cursor_take(rest, pairs[i]))
            return;
    utf8_next(rest);
}

static enum token_kind take_token(struct text *rest)
{
    if (!rest->len)
        return TOKEN_END;
    char first = *rest->data;
    if (is_quote(first) && take_quoted(rest))
        return first == '"' ? TOKEN_NAME : TOKEN_TEXT;
    if (looks_like_date(*rest)) {
        take_time(rest);
        return TOKEN_TIME;
    }
    if (take_number(rest))
        return TOKEN_NUMBER;
    if (!take_word_point(rest)) {
        take_symbol(rest);
        return is_quote(first) ? TOKEN_LONE_QUOTE : TOKEN_SYMBOL;
    }
    while (take_word_point(rest))
        continue;
    return TOKEN_WORD;
}

struct token token_scan(struct text *rest)
{
    *rest = text_trim(*rest);
    const char *start = rest->data;
    enum token_kind kind = take_token(rest);
    return (struct token){kind, {start, (size_t)(rest->data - start)}};
}

/* As token_scan(), but a lone quote or a date that does not exist is EINVAL. */
static int token_next(struct text *rest, struct token *token, struct error *err)
{
    struct moment moment;
    *token = token_scan(rest);
    if (token->kind == TOKEN_LONE_QUOTE)
        return fail(err, EINVAL, "no closing quote after %s",
                    text_shown((struct text){token->text.data, rest->len + 1}).string);
    if (token->kind != TOKEN_TIME || moment_read_iso(token->text, &moment))
        return 0;
    return fail(err, EINVAL,
                "%s is not a date like 2024-01-31 or a time like 2024-01-31T10:15:00; put text in "
                "'single quotes', and spaces around a minus or a slash",
                text_shown(token->text).string);
}

bool token_is(const struct token *token, const char *spelling)
{
    struct text rest = token->text;
    return cursor_take(&rest, spelling) && !rest.len;
}

struct text token_contents(struct arena *arena, const struct token *token)
{
    char *copy = arena_copy(arena, token->text.data, token->text.len);
    if (!copy || (token->kind != TOKEN_TEXT && token->kind != TOKEN_NAME))
        return (struct text){copy, token->text.len};
    size_t len = 0;
    for (size_t at = 1; at + 1 < token->text.len; at++) {
        copy[len++] = token->text.data[at];
        at += token->text.data[at] == token->text.data[0];
    }
    copy[len] = '\0';
    return (struct text){copy, len};
}

int tokens_of_expression(struct arena *arena, struct text text, struct token **tokens,
                         struct error *err)
{
    for (struct text rest = text; rest.len;)
        if (utf8_next(&rest) >= UTF8_STRAY)
            return fail(err, EINVAL, "the expression is not UTF-8: %s", text_shown(text).string);
    for (size_t count = 0;; count++) {
        *tokens = arena_extend(arena, *tokens, count, sizeof **tokens);
        if (!*tokens)
            return fail_memory(err);
        int rc = count ? token_next(&text, &(*tokens)[count], err) : 0;
        if (rc || (count && (*tokens)[count].kind == TOKEN_END))
            return rc;
    }
}

struct splitter {
    struct arena *arena;
    struct token *tokens;
    size_t count;
    long brackets; /* that are open */
    const char *at;
};

static int add_token(struct splitter *splitter, struct token token, struct error *err)
{
    splitter->tokens =
        arena_extend(splitter->arena, splitter->tokens, splitter->count, sizeof token);
    if (!splitter->tokens)
        return fail_memory(err);
    splitter->tokens[splitter->count++] = token;
    splitter->brackets += token_is(&token, "(") + token_is(&token, "[");
    splitter->brackets -= token_is(&token, ")") + token_is(&token, "]");
    return 0;
}

static bool line_goes_on(const struct splitter *splitter)
{
    static const char *const joiners[] = {",", "+", "-", "*", "/", "and", "or"};
    for (size_t i = 0; i < COUNT_OF(joiners); i++)
        if (token_is(&splitter->tokens[splitter->count - 1], joiners[i]))
            return true;
    return splitter->brackets > 0;
}

static int split_line(struct splitter *splitter, struct text line, struct error *err)
{
    for (struct text rest = line; rest.len;) {
        splitter->at = rest.data;
        if (utf8_next(&rest) >= UTF8_STRAY)
            return fail(err, EINVAL, "the process is not UTF-8");
    }
    for (;;) {
        struct token token = {0};
        const char *end = line.data;
        splitter->at = text_trim(line).data;
        int rc = token_next(&line, &token, err);
        if (!rc && (token.kind == TOKEN_END || token_is(&token, "#"))) {
            token = (struct token){TOKEN_LINE_END, {end, 0}};
            return line_goes_on(splitter) ? 0 : add_token(splitter, token, err);
        }
        if (rc || (rc = add_token(splitter, token, err)))
            return rc;
    }
}

int tokens_of_lines(struct arena *arena, struct text source, struct token **tokens, const char **at,
                    struct error *err)
{
    struct splitter splitter = {.arena = arena, .at = source.data};
    int rc = add_token(&splitter, (struct token){TOKEN_END, {source.data, 0}}, err);
    while (!rc && source.len) {
        const char *end = memchr(source.data, '\n', source.len);
        size_t len = end ? (size_t)(end - source.data) : source.len;
        rc = split_line(&splitter, cursor_skip(&source, len), err);
        cursor_take(&source, "\n");
    }
    if (!rc) {
        struct text last = splitter.tokens[splitter.count - 1].text;
        rc = add_token(&splitter, (struct token){TOKEN_END, {last.data + last.len, 0}}, err);
    }
    *tokens = splitter.tokens;
    *at = splitter.at;
    return rc;
}

struct text tokens_text(const struct token *first, const struct token *end)
{
    const char *start = first->text.data;
    return (struct text){start, (size_t)(end[-1].text.data - start) + end[-1].text.len};
}
