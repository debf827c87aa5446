/* The one lexer. View names, the lists and calls in them, expressions and processes are all cut
 * into these tokens, so they agree on where a word, a quote or a bracket ends. Spaces between
 * tokens are passed over, and a token points into the text that it came from. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

enum token_kind {
    TOKEN_END,
    TOKEN_LINE_END, /* only in a process */
    TOKEN_WORD,     /* a name, a keyword or bare text: only its place tells which */
    TOKEN_NAME,     /* in double quotes */
    TOKEN_TEXT,     /* in single quotes */
    TOKEN_NUMBER,
    TOKEN_TIME,
    TOKEN_SYMBOL,
    TOKEN_LONE_QUOTE, /* one that is never closed; only from token_scan() */
};

struct token {
    enum token_kind kind;
    struct text text; /* as typed, with any quotes */
};

/* Takes one token off the front of any text at all; TOKEN_END if there is none. */
struct token token_scan(struct text *rest);
/* Whether it is this symbol or, in any letter case, this word. */
bool token_is(const struct token *token, const char *spelling);
/* A lasting copy, without quotes and with a NUL. Its data is NULL when memory is out. */
struct text token_contents(struct arena *arena, const struct token *token);

/* These two give tokens with a TOKEN_END at each end, so a parser may look one token either way. A
 * lone quote, or a date that does not exist, is EINVAL. */
int tokens_of_expression(struct arena *arena, struct text text, struct token **tokens,
                         struct error *err);
/* For a process, without its comments. After a failure, `at` is the place of the fault. */
int tokens_of_lines(struct arena *arena, struct text source, struct token **tokens, const char **at,
                    struct error *err);
/* From the first token up to the last, as in the source. */
struct text tokens_text(const struct token *first, const struct token *end);
