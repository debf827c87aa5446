/* What the names in a process mean.
 *
 * A "quoted" name is always a column. A word is, in this order: a loop's variable, a local that an
 * earlier statement of the block assigns, state, or a column. */
#include "base/suggest.h"
#include "base/util.h"
#include "expr/statement.h"

static const struct variable *find_among(const struct variables *variables, struct text name)
{
    for (uint32_t i = variables->count; i-- > 0;)
        if (variables->items[i].name && text_same_name(text_of(variables->items[i].name), name))
            return &variables->items[i];
    return NULL;
}

const struct variable *compiler_find(const struct compiler *compiler, const struct token *name)
{
    if (name->kind != TOKEN_WORD)
        return NULL;
    const struct variable *local = find_among(&compiler->locals, name->text);
    return local ? local : find_among(&compiler->program->state, name->text);
}

static void offer(struct suggestion *suggestion, const struct variables *variables, bool maps)
{
    for (uint32_t i = 0; i < variables->count; i++)
        if (variables->items[i].name && variables->items[i].is_map == maps)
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

int compiler_declare(struct compiler *compiler, struct variables *among, struct variable variable)
{
    static const char *const reserved[] = {"and", "or", "not", "in", "is", "null", "if", "else"};
    struct arena *arena = compiler->program->arena;
    bool is_free = compiler->token->kind == TOKEN_WORD;
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        is_free &= !token_is(compiler->token, reserved[i]);
    if (!is_free)
        return compiler_unexpected(compiler, "the name of a variable");
    variable.name = token_contents(arena, compiler->token).data;
    among->items = arena_extend(arena, among->items, among->count, sizeof variable);
    if (!variable.name || !among->items)
        return fail_memory(compiler->err);
    among->items[among->count++] = variable;
    return 0;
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
    if (compiler_find(compiler, compiler->token))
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

struct text tokens_text(const struct token *first, const struct token *end)
{
    const char *start = first->text.data;
    return (struct text){start, (size_t)(end[-1].text.data - start) + end[-1].text.len};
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
    struct block *block = compiler->block;
    uint32_t i = 0;
    while (i < block->key_count && !text_equal(block->keys[i].written, written))
        i++;
    entry->reference.prepared = i + 1;
    if (i < block->key_count)
        return 0;
    block->keys = arena_extend(compiler->program->arena, block->keys, i, sizeof *block->keys);
    if (!block->keys)
        return fail_memory(compiler->err);
    struct expr key = {entry->operands[0], .bad_is_null = compiler->names.scope.bad_is_null};
    block->keys[block->key_count++] = (struct prepared_key){written, key};
    return 0;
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
    struct suggestion suggestion = suggestion_for(name->text);
    offer(&suggestion, &compiler->locals, false);
    offer(&suggestion, &compiler->program->state, false);
    struct shown shown = text_shown(name->text);
    if (!compiler->has_row)
        return fail(compiler->err, EINVAL, "no variable '%s'%s", shown.string,
                    *suggestion.hint ? suggestion.hint
                                     : "; only an `on \"…\"` block has columns, and only `state` "
                                       "outlasts one");
    if (!schema || name->kind != TOKEN_WORD || schema_find(schema, name->text) || !*suggestion.hint)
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
        return fail(err, EINVAL, "'%s' is both state and a column of this input: rename the state",
                    variable->name);
    if (!(*node = node_new(compiler->program->arena, NODE_VARIABLE)))
        return fail_memory(err);
    (*node)->reference.number = variable->number;
    return 0;
}

void compiler_begin(struct compiler *compiler, struct program *program, struct block *block,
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
