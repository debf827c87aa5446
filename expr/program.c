/* The top level of a process. It is read first, so that every block knows all the state. A block
 * is then parsed twice: alone, to check it, and again once its input's columns are known. */
#include "expr/program.h"

#include "base/clock.h"
#include "expr/statement.h"

struct handler {
    const struct token *body;
    size_t input; /* its number; SIZE_MAX for `on end` */
};

int program_locate(const struct program *program, const char *at, struct error *err)
{
    unsigned line = 1, column = 1;
    for (const char *byte = program->source; byte < at; byte++) {
        line += *byte == '\n';
        column = *byte == '\n' ? 1 : column + ((*byte & 0xC0) != 0x80);
    }
    return fail_within(err, "line %u, column %u", line, column);
}

static int skip_braces(struct compiler *compiler)
{
    while (compiler->token->kind == TOKEN_LINE_END && compiler->token[1].kind != TOKEN_END)
        compiler->token++;
    const struct token *open = compiler->token;
    int rc = compiler_expect(compiler, "{");
    for (long depth = 1; !rc && depth; compiler->token++) {
        if (compiler->token->kind == TOKEN_END) {
            compiler->token = open;
            return fail(compiler->err, EINVAL, "this '{' is never closed");
        }
        depth += token_is(compiler->token, "{") - token_is(compiler->token, "}");
    }
    return rc;
}

static int add_handler(struct compiler *compiler)
{
    struct program *program = compiler->program;
    const struct token *what = compiler->token;
    bool is_end = token_is(what, "end");
    if (!is_end && ((what->kind != TOKEN_NAME && what->kind != TOKEN_TEXT) || what->text.len == 2))
        return compiler_unexpected(compiler, "a \"view name\" in quotes, or `end`");
    struct handler handler = {++compiler->token, is_end ? SIZE_MAX : program->input_count};
    program->handlers =
        arena_extend(program->arena, program->handlers, program->handler_count, sizeof handler);
    const char *name = token_contents(program->arena, what).data;
    program->inputs =
        arena_extend(program->arena, program->inputs, program->input_count, sizeof name);
    if (!program->handlers || !name || !program->inputs)
        return fail_memory(compiler->err);
    program->handlers[program->handler_count++] = handler;
    if (!is_end)
        program->inputs[program->input_count++] = name;
    return skip_braces(compiler);
}

static int parse_top(struct program *program, const struct token *first,
                     const struct override *overrides, struct error *err)
{
    struct compiler compiler;
    struct program_block block = {0};
    compiler_begin(&compiler, program, &block, first, err);
    struct statement **link = &program->start;
    for (;;) {
        compiler_skip_breaks(&compiler);
        if (compiler.token->kind == TOKEN_END)
            return 0;
        const bool is_config = compiler_take(&compiler, "config");
        int rc = is_config                           ? compile_config(&compiler)
                 : compiler_take(&compiler, "state") ? compile_state(&compiler, link)
                 : compiler_take(&compiler, "on")
                     ? add_handler(&compiler)
                     : compiler_unexpected(&compiler, "`config`, `state` or `on`");
        if (rc)
            return program_locate(program, compiler.token->text.data, err);
        if (is_config && (rc = setting_override(program->arena, program->settings, overrides, err)))
            return rc;
        if (*link)
            link = &(*link)->next;
        program->value_count = program->state_values;
    }
}

static struct statement **end_of(struct statement **link)
{
    while (*link)
        link = &(*link)->next;
    return link;
}

static int parse_block(struct program *program, const struct handler *handler,
                       struct expr_scope scope, struct program_block *block, struct error *err)
{
    struct compiler compiler;
    compiler_begin(&compiler, program, block, handler->body, err);
    compiler.has_row = handler->input != SIZE_MAX;
    compiler.names.scope.schema = scope.schema;
    compiler.names.scope.bad_is_null = scope.bad_is_null;
    struct statement *body = NULL;
    if ((scope.schema && compiler_shadow_columns(&compiler)) || compile_braces(&compiler, &body))
        return program_locate(program, compiler.token->text.data, err);
    block->first = compiler.preamble;
    *end_of(&block->first) = body;
    return 0;
}

/* In the order written, which is that of the columns. */
static int check_blocks(struct program *program, struct error *err)
{
    int rc = 0;
    for (size_t i = 0; !rc && i < program->handler_count; i++) {
        struct program_block block = {0};
        rc = parse_block(program, &program->handlers[i], (struct expr_scope){0}, &block, err);
        if (program->handlers[i].input == SIZE_MAX)
            *end_of(&program->end) = block.first;
    }
    return rc;
}

int program_parse(struct arena *arena, const char *source, struct program **parsed,
                  struct error *err)
{
    return program_parse_with(arena, source, NULL, parsed, err);
}

int program_parse_with(struct arena *arena, const char *source, const struct override *overrides,
                       struct program **parsed, struct error *err)
{
    struct program *program = *parsed = ARENA_NEW(arena, struct program, 1);
    if (!program || !(program->source = arena_string(arena, source)))
        return fail_memory(err);
    program->arena = arena;
    program->today = clock_today();
    struct token *tokens;
    const char *at;
    if (tokens_of_lines(arena, text_of(program->source), &tokens, &at, err))
        return program_locate(program, at, err);
    int rc = parse_top(program, tokens + 1, overrides, err);
    if (rc || (rc = check_blocks(program, err)) || program->output_count)
        return rc;
    error_set(err, EINVAL, "the process has no `emit`, so it gives nothing");
    return program_locate(program, program->source, err);
}

int program_bind(struct program *program, size_t number, const struct schema *schema,
                 bool bad_is_null, const struct program_block **bound, struct error *err)
{
    struct program_block *block = ARENA_NEW(program->arena, struct program_block, 1);
    if (!block)
        return fail_memory(err);
    *bound = block;
    struct expr_scope scope = {.schema = schema, .bad_is_null = bad_is_null};
    const struct handler *handler = program->handlers;
    while (handler->input != number)
        handler++;
    return parse_block(program, handler, scope, block, err);
}
