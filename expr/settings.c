/* The `config` lines of a process. A setting is a constant, which takes the place of its name
 * wherever that is used. So nothing that a reader sets can name a column or call a function. */
#include "base/util.h"
#include "expr/statement.h"

enum literal { LITERAL_NULL, LITERAL_NUMBER, LITERAL_TIME, LITERAL_TRUTH, LITERAL_TEXT };

static const char *const LITERALS[] = {
    [LITERAL_NULL] = "a constant, such as 50, 'some text' or 2024-01-31",
    [LITERAL_NUMBER] = "a number",
    [LITERAL_TIME] = "a date or a time, such as 2024-01-31",
    [LITERAL_TRUTH] = "true or false",
    [LITERAL_TEXT] = "one word, or text in 'single quotes'",
};

static enum literal literal_of(const struct value *value)
{
    if (value->kind == VALUE_NULL)
        return LITERAL_NULL;
    if (value->kind == VALUE_NUMBER || value->kind == VALUE_TIME)
        return value->kind == VALUE_NUMBER ? LITERAL_NUMBER : LITERAL_TIME;
    const bool is_truth = (value->cell.flags & CELL_BARE) && cell_truth(value->cell) >= 0;
    return is_truth ? LITERAL_TRUTH : LITERAL_TEXT;
}

static bool is_truth(const struct token *token)
{
    return token_is(token, "true") || token_is(token, "false");
}

static int parse_literal(struct arena *arena, struct text text, struct value *value,
                         struct error *err)
{
    const char *source = arena_copy(arena, text.data, text.len);
    struct expr *expr;
    int rc = source ? expr_parse(arena, source, &(struct expr_scope){.schema = &(struct schema){0}},
                                 &expr, err)
                    : fail_memory(err);
    if (!rc)
        *value = expr->root->constant;
    return rc;
}

static int parse_default(struct compiler *compiler, struct value *value)
{
    const struct token *first = compiler->token;
    if (is_truth(first))
        return parse_literal(compiler->program->arena, compiler->token++->text, value,
                             compiler->err);
    struct node *node;
    int rc = compile_value(compiler, &node);
    if (!rc && node->kind != NODE_CONSTANT) {
        compiler->token = first;
        return fail(compiler->err, EINVAL, "a setting needs %s", LITERALS[LITERAL_NULL]);
    }
    if (!rc)
        *value = node->constant;
    return rc;
}

int compile_config(struct compiler *compiler)
{
    struct program *program = compiler->program;
    const struct token *name = compiler->token;
    if (compiler_find(compiler, name))
        return fail(compiler->err, EINVAL, "'%s' is declared twice", text_shown(name->text).string);
    if (name->kind != TOKEN_WORD)
        return compiler_unexpected(compiler, "the name of a setting");
    struct setting *setting = ARENA_NEW(program->arena, struct setting, 1);
    if (!setting || !(setting->name = token_contents(program->arena, name).data))
        return fail_memory(compiler->err);
    compiler->token++;
    int rc = compiler_expect(compiler, "=");
    const struct token *first = compiler->token;
    if (rc || (rc = parse_default(compiler, &setting->value)) || (rc = compile_end(compiler)))
        return rc;

    const struct token *end = compiler->token;
    setting->written = tokens_text(first, end);
    setting->next = program->settings;
    program->settings = setting;
    compiler->token = name;
    if (!(rc = compiler_declare(compiler, &program->state,
                                (struct variable){.is_state = true, .setting = setting})))
        compiler->token = end;
    return rc;
}

/* EINVAL, with no message, if the text is not one constant. A word is text, and so is anything else
 * without quotes where text is wanted. */
static int parse_override(struct arena *arena, struct text text, enum literal wanted,
                          struct value *value, struct error *err)
{
    struct text rest = text;
    struct token token = token_scan(&rest);
    const bool is_signed = token_is(&token, "-") || token_is(&token, "+");
    if (is_signed)
        token = token_scan(&rest);
    if (text_trim(rest).len || (is_signed && token.kind != TOKEN_NUMBER) ||
        token.kind == TOKEN_END || token.kind == TOKEN_NAME || token.kind >= TOKEN_SYMBOL)
        return EINVAL;
    if (token_is(&token, "null")) {
        *value = value_null();
        return 0;
    }
    if (token.kind != TOKEN_TEXT &&
        (wanted == LITERAL_TEXT || (token.kind == TOKEN_WORD && !is_truth(&token)))) {
        const char *quoted = arena_printf(arena, "'%.*s'", (int)text.len, text.data);
        if (!quoted)
            return fail_memory(err);
        text = text_of(quoted);
    }
    return parse_literal(arena, text, value, err);
}

int setting_override(struct arena *arena, struct setting *setting, const struct override *override,
                     struct error *err)
{
    while (override && !text_same_name(override->name, text_of(setting->name)))
        override = override->next;
    if (!override)
        return 0;
    const enum literal wanted = literal_of(&setting->value);
    setting->written = text_trim(override->value);
    int rc = parse_override(arena, setting->written, wanted, &setting->value, err);
    const enum literal given = literal_of(&setting->value);
    if (rc == ENOMEM || (!rc && (given == wanted || given == LITERAL_NULL || !wanted)))
        return rc;
    return fail(err, EINVAL, "set: %s must be %s, not '%s'", setting->name, LITERALS[wanted],
                text_shown(setting->written).string);
}
