/* Parses the statements of a process. Expressions are left to parse.c, and names to scope.c. */
#include "expr/statement.h"

#include <stdio.h>

#include "base/limits.h"

bool compiler_take(struct compiler *compiler, const char *spelling)
{
    bool found = token_is(compiler->token, spelling);
    compiler->token += found;
    return found;
}

int compiler_unexpected(struct compiler *compiler, const char *wanted)
{
    const struct token *token = compiler->token;
    if (token->kind <= TOKEN_LINE_END)
        return fail(compiler->err, EINVAL, "the %s ends where %s should follow",
                    token->kind == TOKEN_END ? "process" : "line", wanted);
    return fail(compiler->err, EINVAL, "found '%s' in place of %s", text_shown(token->text).string,
                wanted);
}

int compiler_expect(struct compiler *compiler, const char *spelling)
{
    char quoted[16];
    if (compiler_take(compiler, spelling))
        return 0;
    snprintf(quoted, sizeof quoted, "'%s'", spelling);
    return compiler_unexpected(compiler, quoted);
}

static bool is_break(const struct token *token)
{
    return token->kind == TOKEN_LINE_END || token_is(token, ";");
}

void compiler_skip_breaks(struct compiler *compiler)
{
    while (is_break(compiler->token))
        compiler->token++;
}

static const struct token *past_line_ends(const struct token *token)
{
    while (token->kind == TOKEN_LINE_END)
        token++;
    return token;
}

static bool is_at_end(const struct compiler *compiler, const struct token *token)
{
    return is_break(token) || token->kind == TOKEN_END || (compiler->depth && token_is(token, "}"));
}

int compile_end(struct compiler *compiler)
{
    if (is_at_end(compiler, compiler->token) || token_is(&compiler->token[-1], "}"))
        return 0;
    return compiler_unexpected(compiler, "an operator, ';' or the end of the line");
}

static int parse(struct compiler *compiler, enum extent extent, struct node **node)
{
    return expr_parse_part(compiler->program->arena, &compiler->token, extent, &compiler->names,
                           node, compiler->err);
}

/* Only here is `null` a value, so `x = null` is never a test. */
int compile_value(struct compiler *compiler, struct node **node)
{
    const struct token *token = compiler->token;
    if (!token_is(token, "null") || !(is_at_end(compiler, &token[1]) || token_is(&token[1], ",")))
        return parse(compiler, EXTENT_WHOLE, node);
    compiler->token++;
    if (!(*node = node_new(compiler->program->arena, NODE_CONSTANT)))
        return fail_memory(compiler->err);
    (*node)->constant = value_null();
    return 0;
}

static int new_statement(struct compiler *compiler, struct statement **statement)
{
    if (!(*statement = ARENA_NEW(compiler->program->arena, struct statement, 1)))
        return fail_memory(compiler->err);
    (*statement)->at = compiler->token->text.data;
    return 0;
}

static int parse_entry_assignment(struct compiler *compiler, struct statement *statement)
{
    const struct token *name = compiler->token;
    int rc = parse(compiler, EXTENT_OPERAND, &statement->target);
    if (rc)
        return rc;
    compiler->target = tokens_text(name, compiler->token);
    if (!(rc = compiler_expect(compiler, "=")))
        rc = compile_value(compiler, &statement->value);
    compiler->target = (struct text){0};
    return rc;
}

static int parse_clear(struct compiler *compiler, struct statement *statement)
{
    statement->kind = STATEMENT_CLEAR;
    int rc = compiler_find_map(compiler, &statement->map);
    if (rc)
        return rc;
    compiler->token += 3;
    return compiler_expect(compiler, "}");
}

/* The value is parsed first, since in `name = upper(name)` it reads the column. */
static int parse_assignment(struct compiler *compiler, struct statement *statement)
{
    const struct token *name = compiler->token;
    if (token_is(&name[2], "{"))
        return parse_clear(compiler, statement);
    compiler->token += 2;
    int rc = compile_value(compiler, &statement->value);
    if (rc)
        return rc;
    const struct token *end = compiler->token;
    compiler->token = name;
    if ((rc = compiler_need_variable(compiler)) ||
        (rc = parse(compiler, EXTENT_OPERAND, &statement->target)))
        return rc;
    compiler->token = end;
    return 0;
}

static int note_label(struct compiler *compiler, uint32_t *number)
{
    struct program *program = compiler->program;
    if (compiler->token->kind != TOKEN_NAME && compiler->token->kind != TOKEN_TEXT)
        return compiler_unexpected(compiler, "a \"label\" in quotes");
    const char *label = token_contents(program->arena, compiler->token++).data;
    if (!label)
        return fail_memory(compiler->err);
    for (*number = 0; *number < program->label_count; ++*number)
        if (!strcmp(program->labels[*number], label))
            return 0;
    program->labels = arena_extend(program->arena, program->labels, *number, sizeof label);
    if (!program->labels)
        return fail_memory(compiler->err);
    program->labels[program->label_count++] = label;
    return 0;
}

static int parse_label(struct compiler *compiler, struct statement *statement)
{
    const struct token *name = compiler->token;
    if (name->kind != TOKEN_WORD || token_is(&name[1], "("))
        return compiler_unexpected(compiler, "the name of a variable");
    const struct variable *variable = compiler_find(compiler, name);
    bool is_entry = token_is(&name[1], "[");
    int rc = 0;
    if (variable && variable->is_map && !is_entry) {
        statement->kind = STATEMENT_LABEL_MAP;
        statement->map = variable->number;
        compiler->token++;
    } else if (is_entry || !(rc = compiler_need_variable(compiler))) {
        statement->kind = STATEMENT_LABEL;
        rc = parse(compiler, EXTENT_OPERAND, &statement->target);
    }
    return rc ? rc : note_label(compiler, &statement->label);
}

static int parse_branch(struct compiler *compiler, struct statement *statement)
{
    const struct token *start = compiler->token;
    statement->kind = STATEMENT_IF;
    int rc = parse(compiler, EXTENT_WHOLE, &statement->value);
    if (!rc && (rc = node_require_condition(statement->value, compiler->err)))
        compiler->token = start;
    return rc ? rc : compile_braces(compiler, &statement->body);
}

/* A loop, so that a long chain of `else if` is not deep. */
static int parse_if(struct compiler *compiler, struct statement *statement)
{
    for (;; statement = statement->otherwise) {
        int rc = parse_branch(compiler, statement);
        if (rc || !token_is(past_line_ends(compiler->token), "else"))
            return rc;
        compiler->token = past_line_ends(compiler->token) + 1;
        if (!token_is(compiler->token, "if"))
            return compile_braces(compiler, &statement->otherwise);
        statement->has_else_if = true;
        if ((rc = new_statement(compiler, &statement->otherwise)))
            return rc;
        compiler->token++;
    }
}

static int parse_range(struct compiler *compiler, struct statement *statement)
{
    int rc;
    if (!token_is(compiler->token, "split") || !token_is(&compiler->token[1], "(")) {
        statement->kind = STATEMENT_FOR_ENTRIES;
        rc = compiler_find_map(compiler, &statement->map);
        compiler->token += !rc;
        return rc;
    }
    if (statement->has_value)
        return fail(compiler->err, EINVAL, "a loop over split() takes one variable");
    statement->kind = STATEMENT_FOR_PIECES;
    compiler->token += 2;
    if ((rc = parse(compiler, EXTENT_WHOLE, &statement->value)) ||
        (rc = compiler_expect(compiler, ",")) ||
        (rc = parse(compiler, EXTENT_WHOLE, &statement->separator)))
        return rc;
    return compiler_expect(compiler, ")");
}

static int declare_loop_variable(struct compiler *compiler, const struct token *name,
                                 uint32_t number)
{
    const struct token *next = compiler->token;
    compiler->token = name;
    int rc = compiler_declare_loop(compiler, number);
    if (!rc)
        compiler->token = next;
    return rc;
}

static int parse_for(struct compiler *compiler, struct statement *statement)
{
    const struct token *item = compiler->token;
    do {
        statement->has_value = compiler->token != item;
        if (compiler->token->kind != TOKEN_WORD)
            return compiler_unexpected(compiler, "the name of a variable");
        if (statement->has_value && text_same_name(item->text, compiler->token->text))
            return fail(compiler->err, EINVAL, "the key and the value need different names");
        compiler->token++;
    } while (!statement->has_value && compiler_take(compiler, ","));
    const struct loop_variable *outer = compiler->loops;
    statement->variable = compiler_add_values(compiler, LOOP_VARIABLES);
    int rc = compiler_expect(compiler, "in");
    if (!rc)
        rc = parse_range(compiler, statement);
    if (!rc)
        rc = declare_loop_variable(compiler, item, statement->variable + LOOP_ITEM);
    if (!rc && statement->has_value)
        rc = declare_loop_variable(compiler, item + 2, statement->variable + LOOP_VALUE);
    if (!rc)
        rc = compile_braces(compiler, &statement->body);
    compiler->loops = outer;
    return rc;
}

static int note_column(struct compiler *compiler, struct schema *columns, uint32_t *column)
{
    struct program *program = compiler->program;
    struct text name = token_contents(program->arena, compiler->token);
    if (!name.data)
        return fail_memory(compiler->err);
    if (!text_trim(name).len || text_ends_with(text_trim(name), "@label"))
        return fail(compiler->err, EINVAL, "a column cannot be named '%s'",
                    text_shown(name).string);
    const struct field *field = schema_find(columns, name);
    *column = field ? field->slot : columns->count;
    if (*column >= MAX_COLUMNS)
        return fail(compiler->err, E2BIG, "more than %d columns", MAX_COLUMNS);
    return field ? 0 : schema_add(columns, program->arena, name.data, *column, compiler->err);
}

static int claim_column(struct compiler *compiler, const struct statement *emit, uint32_t column)
{
    for (; compiler->emitter_count <= column; compiler->emitter_count++)
        if (!(compiler->emitters = arena_extend(compiler->program->arena, compiler->emitters,
                                                compiler->emitter_count, sizeof(void *))))
            return fail_memory(compiler->err);
    if (compiler->emitters[column] == emit)
        return fail(compiler->err, EINVAL, "'%s' is emitted twice in one row",
                    text_shown(compiler->token->text).string);
    compiler->emitters[column] = emit;
    return 0;
}

static int parse_emitted(struct compiler *compiler, const struct statement *statement,
                         struct emitted *cell)
{
    const struct token *name = compiler->token;
    if (name->kind != TOKEN_WORD && name->kind != TOKEN_NAME)
        return compiler_unexpected(compiler, "the name of a column, as in `emit name = value`");
    int rc = note_column(compiler, &compiler->program->outputs[statement->output].columns,
                         &cell->column);
    if (rc || (rc = claim_column(compiler, statement, cell->column)))
        return rc;
    if (token_is(&name[1], ",") || is_at_end(compiler, &name[1]))
        return parse(compiler, EXTENT_OPERAND, &cell->value);
    compiler->token++;
    if (!compiler_take(compiler, "="))
        return compiler_unexpected(compiler, "'=', as in `emit name = value`");
    return compile_value(compiler, &cell->value);
}

static int add_output(struct compiler *compiler, const char *name)
{
    struct program *program = compiler->program;
    if (program->output_count && !(name && program->outputs->name))
        return fail(compiler->err, EINVAL,
                    "either every `emit` names an output, as in `emit alerts: a, b`, or none does");
    if (name && (!*name || *name == '.' || strpbrk(name, "/?@")))
        return fail(compiler->err, EINVAL, "'%s' cannot name an output, which is a file",
                    text_shown(text_of(name)).string);
    if (program->output_count == MOST_OUTPUTS)
        return fail(compiler->err, E2BIG, "more than %d outputs", MOST_OUTPUTS);
    program->outputs = arena_extend(program->arena, program->outputs, program->output_count,
                                    sizeof *program->outputs);
    if (!program->outputs)
        return fail_memory(compiler->err);
    program->outputs[program->output_count++].name = name;
    return 0;
}

static bool is_output(const struct program_output *output, const char *name)
{
    return name && output->name ? text_same_name(text_of(name), text_of(output->name))
                                : name == output->name;
}

/* Takes any `NAME:`. */
static int parse_output(struct compiler *compiler, uint32_t *number)
{
    const struct program *program = compiler->program;
    const struct token *token = compiler->token;
    const bool is_named =
        (token->kind == TOKEN_WORD || token->kind == TOKEN_NAME) && token_is(&token[1], ":");
    const char *name = is_named ? token_contents(program->arena, token).data : NULL;
    if (is_named && !name)
        return fail_memory(compiler->err);
    for (*number = 0; *number < program->output_count; ++*number)
        if (is_output(&program->outputs[*number], name))
            break;
    int rc = *number < program->output_count ? 0 : add_output(compiler, name);
    compiler->token += !rc && is_named ? 2 : 0;
    return rc;
}

static int parse_emit(struct compiler *compiler, struct statement *statement)
{
    statement->kind = STATEMENT_EMIT;
    if (parse_output(compiler, &statement->output))
        return error_code(compiler->err->code);
    do {
        statement->cells = arena_extend(compiler->program->arena, statement->cells,
                                        statement->count, sizeof *statement->cells);
        if (!statement->cells)
            return fail_memory(compiler->err);
        int rc = parse_emitted(compiler, statement, &statement->cells[statement->count]);
        if (rc)
            return rc;
        statement->count++;
    } while (compiler_take(compiler, ","));
    return 0;
}

static int parse_statement(struct compiler *compiler, struct statement *statement)
{
    const struct token *first = compiler->token;
    if (first->kind == TOKEN_WORD && token_is(&first[1], "="))
        return parse_assignment(compiler, statement);
    if (first->kind == TOKEN_WORD && token_is(&first[1], "["))
        return parse_entry_assignment(compiler, statement);
    if (compiler_take(compiler, "if"))
        return parse_if(compiler, statement);
    if (compiler_take(compiler, "for"))
        return parse_for(compiler, statement);
    if (compiler_take(compiler, "label"))
        return parse_label(compiler, statement);
    if (compiler_take(compiler, "emit"))
        return parse_emit(compiler, statement);
    if (token_is(first, "config") || token_is(first, "state") || token_is(first, "on"))
        return fail(compiler->err, EINVAL, "`%s` cannot stand inside a block",
                    text_shown(first->text).string);
    return compiler_unexpected(compiler, "a statement: `name = value`, if, for, label or emit");
}

int compile_braces(struct compiler *compiler, struct statement **first)
{
    if (token_is(past_line_ends(compiler->token), "{"))
        compiler->token = past_line_ends(compiler->token);
    if (++compiler->depth > MAX_NESTING)
        return fail(compiler->err, E2BIG, "blocks are more than %d deep", MAX_NESTING);
    int rc = compiler_expect(compiler, "{");
    for (struct statement **link = first; !rc; link = &(*link)->next) {
        compiler_skip_breaks(compiler);
        if (compiler_take(compiler, "}"))
            break;
        if ((rc = new_statement(compiler, link)) || (rc = parse_statement(compiler, *link)))
            break;
        rc = compile_end(compiler);
    }
    compiler->depth--;
    return rc;
}

int compile_state(struct compiler *compiler, struct statement **statement)
{
    struct program *program = compiler->program;
    const struct token *name = compiler->token;
    if (name->kind != TOKEN_WORD)
        return compiler_unexpected(compiler, "the name of a variable");
    if (compiler_find(compiler, name))
        return fail(compiler->err, EINVAL, "state '%s' is declared twice",
                    text_shown(name->text).string);
    struct variable state = {.is_state = true};
    state.is_map = token_is(&name[1], "=") && token_is(&name[2], "{");
    state.number = state.is_map ? program->map_count++ : program->state_values++;
    int rc = state.is_map ? 0 : new_statement(compiler, statement);
    compiler->token++;
    if (rc || (rc = compiler_expect(compiler, "=")))
        return rc;
    compiler->token += state.is_map;
    rc = state.is_map ? compiler_expect(compiler, "}")
                      : compile_value(compiler, &(*statement)->value);
    if (rc || (rc = compile_end(compiler)))
        return rc;
    const struct token *end = compiler->token;
    compiler->token = name;
    if ((rc = compiler_declare(compiler, &program->state, state)) ||
        (!state.is_map && (rc = parse(compiler, EXTENT_OPERAND, &(*statement)->target))))
        return rc;
    compiler->token = end;
    return 0;
}
