/* What the names in a process mean.
 *
 * A "quoted" name is always a column. A word is, in this order: a loop's variable, a local that an
 * earlier statement of the block assigns, state or a setting, or a column. */
#include "base/suggest.h"
#include "base/util.h"
#include "expr/statement.h"

static const struct variable *find_among(const struct variables *variables, struct text name)
{
    const struct field *field = schema_find(&variables->names, name);
    return field ? &variables->items[field->slot] : NULL;
}

const struct variable *compiler_find(const struct compiler *compiler, const struct token *name)
{
    if (name->kind != TOKEN_WORD)
        return NULL;
    for (const struct loop_variable *loop = compiler->loops; loop; loop = loop->outer)
        if (text_same_name(text_of(loop->variable.name), name->text))
            return &loop->variable;
    const struct variable *local = find_among(&compiler->locals, name->text);
    return local ? local : find_among(&compiler->program->state, name->text);
}

static void offer(struct suggestion *suggestion, const struct variables *variables, bool maps)
{
    for (uint32_t i = 0; variables->items && i < variables->names.count; i++)
        if (variables->items[i].is_map == maps)
            suggestion_offer(suggestion, variables->items[i].name);
}

static int find_map(const struct compiler *compiler, const struct token *name, uint32_t *map)
{
    const struct variable *variable = compiler_find(compiler, name);
    if (variable && variable->is_map) {
        *map = variable->number;
        return 0;
    }
    struct suggestion suggestion = suggestion_for(name->text);
    offer(&suggestion, &compiler->program->state, true);
    return fail(compiler->err, EINVAL, "'%s' is not a map%s", text_shown(name->text).string,
                *suggestion.hint ? suggestion.hint : "; one is declared by `state NAME = {}`");
}

int compiler_find_map(struct compiler *compiler, uint32_t *map)
{
    if (compiler->token->kind != TOKEN_WORD)
        return compiler_unexpected(compiler, "the name of a map");
    return find_map(compiler, compiler->token, map);
}

static int name_variable(struct compiler *compiler, struct variable *variable)
{
    static const char *const reserved[] = {"and", "or", "not", "in", "is", "null", "if", "else"};
    bool is_free = compiler->token->kind == TOKEN_WORD;
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        is_free &= !token_is(compiler->token, reserved[i]);
    if (!is_free)
        return compiler_unexpected(compiler, "the name of a variable");
    variable->name = token_contents(compiler->program->arena, compiler->token).data;
    return variable->name ? 0 : fail_memory(compiler->err);
}

int compiler_declare_loop(struct compiler *compiler, uint32_t number)
{
    struct loop_variable *loop = ARENA_NEW(compiler->program->arena, struct loop_variable, 1);
    if (!loop)
        return fail_memory(compiler->err);
    *loop = (struct loop_variable){{.number = number}, compiler->loops};
    int rc = name_variable(compiler, &loop->variable);
    if (!rc)
        compiler->loops = loop;
    return rc;
}

int compiler_declare(struct compiler *compiler, struct variables *among, struct variable variable)
{
    struct arena *arena = compiler->program->arena;
    const uint32_t position = among->names.count;
    int rc = name_variable(compiler, &variable);
    if (rc)
        return rc;
    if (!(among->items = arena_extend(arena, among->items, position, sizeof variable)))
        return fail_memory(compiler->err);
    among->items[position] = variable;
    return schema_add(&among->names, arena, variable.name, position, compiler->err);
}

uint32_t compiler_add_values(struct compiler *compiler, uint32_t count)
{
    compiler->value_count += count;
    compiler->program->value_count = MAX(compiler->program->value_count, compiler->value_count);
    return compiler->value_count - count;
}

/* A local that may be read before it is assigned starts each row as the column of its name, or
 * else as null. So `if … { name = 'x' }` leaves the other names as they were. */
static int add_first_value(struct compiler *compiler, uint32_t number)
{
    struct arena *arena = compiler->program->arena;
    const struct schema *schema = compiler->names.scope.schema;
    const struct token *name = compiler->token;
    struct statement *statement = ARENA_NEW(arena, struct statement, 1);
    struct node *target = node_new(arena, NODE_VARIABLE), *null = node_new(arena, NODE_CONSTANT);
    if (!statement || !target || !null)
        return fail_memory(compiler->err);
    target->reference.number = number;
    null->constant = value_null();
    *statement = (struct statement){STATEMENT_ASSIGN, .at = name->text.data,
                                    .next = compiler->preamble, .target = target, .value = null};
    compiler->preamble = statement;
    if (token_is(&name[1], "=") && !(schema && schema_find(schema, name->text)))
        return 0;
    return expr_parse_part(arena, &name, EXTENT_OPERAND, &compiler->names, &statement->value,
                           compiler->err);
}

int compiler_need_variable(struct compiler *compiler)
{
    const struct variable *known = compiler_find(compiler, compiler->token);
    if (known && known->setting)
        return fail(compiler->err, EINVAL, "'%s' is a setting, which never changes", known->name);
    if (known)
        return 0;
    uint32_t number = compiler_add_values(compiler, 1);
    bool is_always_assigned = compiler->depth == 1 && token_is(&compiler->token[1], "=");
    int rc = is_always_assigned ? 0 : add_first_value(compiler, number);
    return rc ? rc
              : compiler_declare(compiler, &compiler->locals, (struct variable){.number = number});
}

static bool is_changed_here(const struct token *name)
{
    const struct token *before = &name[-1];
    bool starts = before->kind == TOKEN_LINE_END || token_is(before, ";") ||
                  token_is(before, "{") || token_is(before, "}");
    return name->kind == TOKEN_WORD &&
           (token_is(before, "label") || (starts && token_is(&name[1], "=")));
}

int compiler_shadow_columns(struct compiler *compiler)
{
    const struct token *start = compiler->token;
    while (!token_is(compiler->token, "{"))
        compiler->token++;
    for (long depth = 1; depth;) {
        const struct token *token = ++compiler->token;
        depth += token_is(token, "{") - token_is(token, "}");
        if (depth < 2 || !is_changed_here(token) ||
            !schema_find(compiler->names.scope.schema, token->text))
            continue;
        int rc = compiler_need_variable(compiler);
        if (rc)
            return rc;
    }
    compiler->token = start;
    return 0;
}

static bool reads_variables(const struct node *node)
{
    bool found = node->kind == NODE_VARIABLE || node->kind == NODE_ENTRY;
    for (uint32_t i = 0; i < node->count && !found; i++)
        found = reads_variables(node->operands[i]);
    return found;
}

static int prepare_key(struct compiler *compiler, struct text written, struct node *entry)
{
    struct program_block *block = compiler->block;
    struct arena *arena = compiler->program->arena;
    const struct field *known = schema_find(&compiler->keys, written);
    if (known && text_equal(text_of(known->name), written)) {
        entry->reference.prepared = known->slot;
        return 0;
    }
    if (!(block->keys = arena_extend(arena, block->keys, block->key_count, sizeof *block->keys)))
        return fail_memory(compiler->err);
    block->keys[block->key_count++] =
        (struct expr){entry->operands[0], .bad_is_null = compiler->names.scope.bad_is_null};
    entry->reference.prepared = block->key_count;
    return schema_add(&compiler->keys, arena, arena_copy(arena, written.data, written.len),
                      block->key_count, compiler->err);
}

static int resolve_entry(struct compiler *compiler, const struct token *name,
                         const struct token *end, struct node *key, struct node **node)
{
    struct arena *arena = compiler->program->arena;
    struct node *entry = *node = node_add(arena, node_new(arena, NODE_ENTRY), key);
    if (!entry)
        return fail_memory(compiler->err);
    entry->reference.is_target = text_equal(tokens_text(name, end), compiler->target);
    int rc = find_map(compiler, name, &entry->reference.number);
    if (rc || !compiler->has_row || key->kind == NODE_CONSTANT || reads_variables(key))
        return rc;
    return prepare_key(compiler, tokens_text(name + 2, end - 1), entry);
}

static int check_column(const struct compiler *compiler, const struct token *name)
{
    const struct schema *schema = compiler->names.scope.schema;
    if (compiler->has_row &&
        (!schema || name->kind != TOKEN_WORD || schema_find(schema, name->text)))
        return 0;
    struct suggestion suggestion = suggestion_for(name->text);
    for (const struct loop_variable *loop = compiler->loops; loop; loop = loop->outer)
        suggestion_offer(&suggestion, loop->variable.name);
    offer(&suggestion, &compiler->locals, false);
    offer(&suggestion, &compiler->program->state, false);
    struct shown shown = text_shown(name->text);
    if (!compiler->has_row)
        return fail(compiler->err, EINVAL, "no variable '%s'%s", shown.string,
                    *suggestion.hint ? suggestion.hint
                                     : "; only an `on \"…\"` block has columns, and only `state` "
                                       "outlasts one");
    if (!*suggestion.hint)
        return 0;
    for (uint32_t i = 0; i < schema->count; i++)
        suggestion_offer(&suggestion, schema->fields[i].name);
    return fail(compiler->err, EINVAL, "no column or variable '%s'%s", shown.string,
                suggestion.hint);
}

static int resolve(struct names *names, const struct token *name, const struct token *end,
                   struct node *key, struct node **node, struct error *err)
{
    struct compiler *compiler = CONTAINER_OF(names, struct compiler, names);
    if (key)
        return resolve_entry(compiler, name, end, key, node);
    const struct variable *variable = compiler_find(compiler, name);
    if (!variable)
        return check_column(compiler, name);
    if (variable->is_map)
        return fail(err, EINVAL, "'%s' is a map, not a value: read an entry as %s[key]",
                    variable->name, variable->name);
    if (variable->is_state && names->scope.schema && schema_find(names->scope.schema, name->text))
        return fail(err, EINVAL,
                    variable->setting
                        ? "'%s' is both a setting and a column of this input: rename the setting"
                        : "'%s' is both state and a column of this input: rename the state",
                    variable->name);
    if (!(*node = node_new(compiler->program->arena,
                           variable->setting ? NODE_CONSTANT : NODE_VARIABLE)))
        return fail_memory(err);
    if (variable->setting)
        (*node)->constant = variable->setting->value;
    else
        (*node)->reference.number = variable->number;
    return 0;
}

void compiler_begin(struct compiler *compiler, struct program *program, struct program_block *block,
                    const struct token *token, struct error *err)
{
    *compiler = (struct compiler){
        .names = {{.in_policy = true, .today = program->today}, &block->reads, resolve},
        .program = program,
        .token = token,
        .block = block,
        .value_count = program->state_values,
        .err = err};
}
