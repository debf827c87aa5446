/* A recursive-descent parser. From loosest to tightest: or, and, not, a comparison, + and -,
 * * and /, a sign, and an operand. Each rule gives its node, or NULL once `err` is set. */
#include "expr/parse.h"

#include "base/limits.h"
#include "base/profile.h"
#include "base/suggest.h"
#include "base/util.h"
#include "expr/function.h"

enum { MAX_PREFIXES = 256 };

struct expr_parser {
    struct arena *arena;
    const struct expr_scope *scope;
    struct expr *expr;
    const struct token *token; /* the next one */
    struct names *names;       /* NULL outside a process */
    unsigned brackets;
    unsigned prefixes; /* `not`s and signs that are open */
    struct error *err;
    const struct node *tested; /* the left side of the `=` or `in` that is being parsed */
};

typedef struct node *rule(struct expr_parser *parser);
static rule parse_or;

static bool take(struct expr_parser *parser, const char *spelling)
{
    bool found = token_is(parser->token, spelling);
    parser->token += found;
    return found;
}

static bool is_one_of(const struct token *token, const char *symbols)
{
    return token->kind == TOKEN_SYMBOL && token->text.len == 1 &&
           strchr(symbols, *token->text.data);
}

static struct node *unexpected(struct expr_parser *parser, const char *wanted)
{
    const struct token *token = parser->token;
    const char *hint = "";
    if (token_is(token, "like") || token_is(token, "ilike"))
        hint = "; there is no like: use contains(column, 'text') or column ~ 'pattern'";
    else if (is_one_of(token, "&|!"))
        hint = "; conditions are joined by and, or and not";
    else if (is_one_of(token, "%"))
        hint = "; a remainder is mod(a, b), and 9% is written 9";
    else if (is_one_of(token, ":"))
        hint = "; a time of day goes in quotes, as in '9:05'";
    else if (token->kind == TOKEN_WORD || !is_one_of(token, "()<>=,[]{};"))
        hint = "; text goes in 'single quotes', and a column name in \"double quotes\"";
    if (token->kind <= TOKEN_LINE_END)
        error_set(parser->err, EINVAL, "the expression ends where %s should follow", wanted);
    else
        error_set(parser->err, EINVAL, "found '%s' in place of %s%s",
                  text_shown(token->text).string, wanted, hint);
    return NULL;
}

static struct node *allocated(struct expr_parser *parser, struct node *node)
{
    if (!node)
        (void)fail_memory(parser->err);
    return node;
}

/* These three pass a failure on, so that they can be chained. */
static struct node *with(struct expr_parser *parser, struct node *node, struct node *operand)
{
    return node && operand ? allocated(parser, node_add(parser->arena, node, operand)) : NULL;
}

static struct node *over(struct expr_parser *parser, enum node_kind kind, struct node *first)
{
    return first ? with(parser, allocated(parser, node_new(parser->arena, kind)), first) : NULL;
}

static struct node *finish(struct expr_parser *parser, struct node *node)
{
    return node && !node_finish(parser->arena, node, parser->err) ? node : NULL;
}

/* Adds what a rule parses, unless there has been a failure. */
static struct node *then(struct expr_parser *parser, struct node *node, rule *next)
{
    return node ? with(parser, node, next(parser)) : NULL;
}

static struct node *negated_if(struct expr_parser *parser, bool negated, struct node *node)
{
    return negated ? finish(parser, over(parser, NODE_NOT, node)) : node;
}

static struct node *parse_constant(struct expr_parser *parser)
{
    const struct token *token = parser->token++;
    struct text text = token_contents(parser->arena, token);
    struct node *node =
        allocated(parser, text.data ? node_new(parser->arena, NODE_CONSTANT) : NULL);
    if (!node)
        return NULL;
    struct value *value = &node->constant;
    *value = (struct value){.kind = VALUE_CELL, .cell = {text.data, (uint32_t)text.len, 0}};
    if (token->kind == TOKEN_WORD) /* which tells `true` from 'true' */
        value->cell.flags = CELL_BARE;
    if (token->kind == TOKEN_TIME && moment_read_iso(text, &value->moment))
        value->kind = VALUE_TIME;
    if (token->kind != TOKEN_NUMBER)
        return node;
    value->kind = VALUE_NUMBER;
    if (number_read(value->cell, &value->number) == READOUT_OK)
        return node;
    error_set(parser->err, E2BIG, "the exponent of %s is too large", text_shown(text).string);
    return NULL;
}

static bool note_slot(struct expr_parser *parser, uint32_t slot)
{
    struct expr *expr = parser->expr;
    for (uint32_t i = 0; i < expr->slot_count; i++)
        if (expr->slots[i] == slot)
            return true;
    expr->slots = arena_extend(parser->arena, expr->slots, expr->slot_count, sizeof slot);
    if (expr->slots)
        expr->slots[expr->slot_count++] = slot;
    return expr->slots;
}

static struct node *no_column(struct expr_parser *parser, const struct token *token)
{
    struct error cause = *parser->err;
    parser->token = token;
    if (token_is(token, "null"))
        error_set(parser->err, EINVAL, "%s; test with `is null`, and write nothing as ''",
                  cause.message);
    else if (is_one_of(&token[-1], "=") || token_is(&token[-1], "!=") || is_one_of(&token[1], "-"))
        error_set(parser->err, EINVAL,
                  "%s (text goes in 'single quotes', and a whole column name in \"double quotes\")",
                  cause.message);
    return NULL;
}

static bool is_truth(const struct token *token)
{
    return token_is(token, "true") || token_is(token, "false");
}

static struct node *column_node(struct expr_parser *parser, const struct field *field)
{
    struct node *node = node_new(parser->arena, NODE_COLUMN);
    if (node)
        node->column =
            (struct field){arena_string(parser->arena, field->name), .slot = field->slot};
    bool is_whole = node && node->column.name && note_slot(parser, field->slot);
    return allocated(parser, is_whole ? node : NULL);
}

static struct node *parse_column(struct expr_parser *parser)
{
    const struct schema *schema = parser->scope->schema;
    if (schema && is_truth(parser->token) && !schema_find(schema, parser->token->text))
        return parse_constant(parser);
    const struct token *token = parser->token++;
    struct text name = token_contents(parser->arena, token);
    if (name.data && parser->scope->named && !is_truth(token) &&
        schema_add(parser->scope->named, parser->arena, name.data, 0, parser->err))
        name.data = NULL;
    if (!name.data || !schema)
        return allocated(parser, name.data ? node_new(parser->arena, NODE_COLUMN) : NULL);
    const struct field *field;
    return schema_require(schema, name, &field, parser->err) ? no_column(parser, token)
                                                             : column_node(parser, field);
}

static bool open_bracket(struct expr_parser *parser, const char *bracket)
{
    if (!take(parser, bracket))
        unexpected(parser, "'('");
    else if (++parser->brackets > MAX_NESTING)
        error_set(parser->err, E2BIG, "brackets are more than %d deep", MAX_NESTING);
    else
        return true;
    return false;
}

static struct node *close_bracket(struct expr_parser *parser, struct node *node)
{
    parser->brackets--;
    return !node || take(parser, ")") ? node : unexpected(parser, "')'");
}

/* Adds the items in brackets to the node. */
static struct node *parse_list(struct expr_parser *parser, struct node *node, rule *item)
{
    if (!node || !open_bracket(parser, "("))
        return NULL;
    do
        node = then(parser, node, item);
    while (node && take(parser, ","));
    return close_bracket(parser, node);
}

/* A call of what the next token names, with no arguments yet. */
static struct node *begin_call(struct expr_parser *parser)
{
    const struct function *function = &PSEUDONYM;
    if (!text_same_name(parser->token->text, text_of(function->name)) &&
        function_find(parser->token->text, &function, parser->err))
        return NULL;
    parser->token++;
    struct node *node = allocated(parser, node_new(parser->arena, function->kind));
    if (node)
        node->function = function;
    return node;
}

/* The call that the next tokens spell, if it is a column already. Moves past it. */
static const struct field *take_computed_call(struct expr_parser *parser)
{
    if (!parser->scope->calls.count)
        return NULL;
    const struct token *end = &parser->token[2];
    for (long depth = 1; depth && end->kind != TOKEN_END; end++)
        depth += token_is(end, "(") - token_is(end, ")");
    const struct text written = tokens_text(parser->token, end);
    const struct field *call = schema_find(&parser->scope->calls, written);
    if (!call || !text_equal(text_of(call->name), written))
        return NULL;
    parser->token = end;
    return call;
}

static struct node *parse_call(struct expr_parser *parser)
{
    const struct field *computed = take_computed_call(parser);
    if (computed)
        return column_node(parser, computed);
    const struct token *name = parser->token;
    struct node *node = begin_call(parser);
    if (node && !token_is(&parser->token[1], ")"))
        node = parse_list(parser, node, parse_or);
    else if (node)
        parser->token += 2;
    if (!node)
        return NULL;
    int rc = function_bind(parser->arena, node, parser->scope, parser->err);
    if (!rc && finish(parser, node))
        return node;
    parser->token = name;
    return NULL;
}

/* A column; or, in a process, a variable or `map[key]`. */
static struct node *parse_name(struct expr_parser *parser)
{
    if (!parser->names)
        return parse_column(parser);
    const struct token *name = parser->token++;
    struct node *key = NULL, *node = NULL;
    if (token_is(parser->token, "[")) {
        if (!open_bracket(parser, "[") || !(key = parse_or(parser)))
            return NULL;
        parser->brackets--;
        if (!take(parser, "]"))
            return unexpected(parser, "']'");
    }
    int rc = parser->names->resolve(parser->names, name, parser->token, key, &node, parser->err);
    if (!rc && node)
        return node;
    parser->token = name;
    return rc ? NULL : parse_column(parser);
}

static struct node *parse_operand(struct expr_parser *parser)
{
    switch (parser->token->kind) {
    case TOKEN_NUMBER:
    case TOKEN_TIME:
    case TOKEN_TEXT:
        return parse_constant(parser);
    case TOKEN_NAME:
        return parse_name(parser);
    case TOKEN_WORD:
        return token_is(&parser->token[1], "(") ? parse_call(parser) : parse_name(parser);
    default:
        if (!token_is(parser->token, "("))
            return unexpected(parser, "a value");
        return open_bracket(parser, "(") ? close_bracket(parser, parse_or(parser)) : NULL;
    }
}

static struct node *after_prefix(struct expr_parser *parser, rule *next)
{
    if (++parser->prefixes > MAX_PREFIXES) {
        error_set(parser->err, E2BIG, "more than %d signs or nots in a row", MAX_PREFIXES);
        return NULL;
    }
    struct node *node = next(parser);
    parser->prefixes--;
    return node;
}

static struct node *parse_signed(struct expr_parser *parser)
{
    if (token_is(parser->token, "+") && parser->token[1].kind == TOKEN_NUMBER)
        parser->token++;
    if (!token_is(parser->token, "-"))
        return parse_operand(parser);
    struct node *node = begin_call(parser);
    return node ? finish(parser, with(parser, node, after_prefix(parser, parse_signed))) : NULL;
}

static struct node *parse_arithmetic(struct expr_parser *parser, const char *operators, rule *next)
{
    struct node *node = next(parser);
    while (node && is_one_of(parser->token, operators))
        node = finish(parser, then(parser, with(parser, begin_call(parser), node), next));
    return node;
}

static struct node *parse_product(struct expr_parser *parser)
{
    return parse_arithmetic(parser, "*/", parse_signed);
}

static struct node *parse_sum(struct expr_parser *parser)
{
    return parse_arithmetic(parser, "+-", parse_product);
}

/* No cell of such a column is a word, so the test could only be a slip. */
static int refuse_word(const struct expr_parser *parser, const struct node *tested)
{
    const struct typist *types = &parser->scope->types;
    const struct token *token = parser->token;
    enum column_kind kind = COLUMN_TEXT;
    int rc = types->kind_of && tested->kind == NODE_COLUMN && !is_truth(token)
                 ? types->kind_of(types, tested->column.slot, &kind, parser->err)
                 : 0;
    if (rc || kind == COLUMN_TEXT)
        return rc;
    struct suggestion suggestion = suggestion_for(token->text);
    for (uint32_t i = 0; i < parser->scope->schema->count; i++)
        suggestion_offer(&suggestion, parser->scope->schema->fields[i].name);
    const bool is_null =
        token_is(token, "null") ||
        cell_is_missing_word((struct cell){token->text.data, (uint32_t)token->text.len, 0});
    return fail(parser->err, EINVAL, "'%s' is no column, and '%s' is of type %s%s",
                text_shown(token->text).string, text_shown(text_of(tested->column.name)).string,
                column_kind_name(kind),
                is_null            ? "; test with `is null` or `is not null`"
                : *suggestion.hint ? suggestion.hint
                                   : "; text goes in 'single quotes'");
}

/* After `=` or in a list, where a lone word that names no column is text: even OR, the state. */
static struct node *parse_choice(struct expr_parser *parser)
{
    const struct token *token = parser->token;
    const struct expr_scope *scope = parser->scope;
    const struct node *tested = parser->tested;
    if (token->kind == TOKEN_WORD && !is_one_of(&token[1], "(+-*/") && !scope->in_policy &&
        scope->schema && !schema_find(scope->schema, token->text))
        return refuse_word(parser, tested) ? NULL : parse_constant(parser);
    struct node *node = parse_sum(parser);
    parser->tested = tested;
    return node;
}

static struct node *parse_null_test(struct expr_parser *parser, struct node *value)
{
    const struct typist *types = &parser->scope->types;
    if (types->drop_words && value->kind == NODE_COLUMN) {
        if (types->drop_words(types, &value->column.slot, parser->err))
            return NULL;
        value = allocated(parser, note_slot(parser, value->column.slot) ? value : NULL);
    }
    return finish(parser, over(parser, NODE_IS_NULL, value));
}

static struct node *parse_between(struct expr_parser *parser, struct node *value)
{
    struct node *node = then(parser, over(parser, NODE_BETWEEN, value), parse_sum);
    if (node && !take(parser, "and"))
        return unexpected(parser, "the 'and' of between");
    return finish(parser, then(parser, node, parse_sum));
}

static struct node *parse_worded_test(struct expr_parser *parser, struct node *value)
{
    bool is = take(parser, "is");
    bool negated = take(parser, "not");
    if (is && take(parser, "null"))
        value = parse_null_test(parser, value);
    else if (!is && take(parser, "in"))
        value = finish(parser, parse_list(parser, over(parser, NODE_IN, value), parse_choice));
    else if (!is && take(parser, "between"))
        value = parse_between(parser, value);
    else if (is || negated)
        return unexpected(parser, is ? "'null'" : "'in' or 'between'");
    return negated_if(parser, negated, value);
}

static struct node *parse_test(struct expr_parser *parser)
{
    /* Those with no orders match a pattern. */
    static const struct {
        const char *symbol;
        unsigned orders;
        bool negated;
    } tests[] = {
        {"=", ORDER_EQUAL, false},
        {"==", ORDER_EQUAL, false},
        {"!=", ORDER_EQUAL, true},
        {"<>", ORDER_EQUAL, true},
        {"<", ORDER_LESS, false},
        {"<=", ORDER_LESS | ORDER_EQUAL, false},
        {">", ORDER_GREATER, false},
        {">=", ORDER_GREATER | ORDER_EQUAL, false},
        {"~", 0, false},
        {"!~", 0, true},
    };
    struct node *value = parse_sum(parser);
    parser->tested = value;
    for (size_t i = 0; value && i < COUNT_OF(tests); i++) {
        if (!take(parser, tests[i].symbol))
            continue;
        unsigned orders = tests[i].orders;
        struct node *node = over(parser, orders ? NODE_COMPARE : NODE_MATCH, value);
        if (node && orders)
            node->orders = orders;
        node = then(parser, node, orders == ORDER_EQUAL ? parse_choice : parse_sum);
        return negated_if(parser, tests[i].negated, finish(parser, node));
    }
    return value ? parse_worded_test(parser, value) : NULL;
}

static struct node *parse_not(struct expr_parser *parser)
{
    if (!take(parser, "not"))
        return parse_test(parser);
    return negated_if(parser, true, after_prefix(parser, parse_not));
}

static struct node *parse_joined(struct expr_parser *parser, const char *word, enum node_kind kind,
                                 rule *next)
{
    struct node *node = next(parser);
    if (!token_is(parser->token, word))
        return node;
    node = over(parser, kind, node);
    while (node && take(parser, word))
        node = then(parser, node, next);
    return finish(parser, node);
}

static struct node *parse_and(struct expr_parser *parser)
{
    return parse_joined(parser, "and", NODE_AND, parse_not);
}

static struct node *parse_or(struct expr_parser *parser)
{
    return parse_joined(parser, "or", NODE_OR, parse_and);
}

int expr_parse(struct arena *arena, const char *text, const struct expr_scope *scope,
               struct expr **expr, struct error *err)
{
    *expr = ARENA_NEW(arena, struct expr, 1);
    if (!*expr)
        return fail_memory(err);
    struct token *tokens = NULL;
    int rc = tokens_of_expression(arena, text_of(text), &tokens, err);
    if (rc)
        return rc;
    struct expr_parser parser = {arena, scope, *expr, tokens + 1, .err = err};
    struct node *root = parse_or(&parser);
    if (root && parser.token->kind != TOKEN_END)
        root = unexpected(&parser, "an operator, 'and', 'or' or the end");
    (*expr)->root = root;
    (*expr)->bad_is_null = scope->bad_is_null;
    return root ? 0 : error_code(err->code);
}

int expr_parse_part(struct arena *arena, const struct token **token, enum extent extent,
                    struct names *names, struct node **root, struct error *err)
{
    struct expr_parser parser = {arena, &names->scope, names->reads, *token, names, .err = err};
    *root = extent == EXTENT_OPERAND ? parse_operand(&parser) : parse_or(&parser);
    *token = parser.token;
    return *root ? 0 : error_code(err->code);
}

int expr_parse_condition(struct arena *arena, const char *text, const struct expr_scope *scope,
                         struct expr **expr, struct error *err)
{
    int rc = expr_parse(arena, text, scope, expr, err);
    return rc ? rc : node_require_condition((*expr)->root, err);
}
