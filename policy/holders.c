#include "policy/holders.h"

#include "base/moment.h"
#include "base/util.h"
#include "policy/users.h"

enum { VALUE_NAME, VALUE_UID, VALUES };

bool until_read(struct cell cell, uint32_t *until)
{
    struct moment moment;
    *until = NEVER_LAPSES;
    if (text_trim(cell_text(cell)).len == 0)
        return true;
    bool is_read =
        moment_read(cell, &moment) == READOUT_OK && !moment.is_clock && !moment.has_short_year;
    *until = is_read ? (uint32_t)MAX(MIN(moment.seconds, NEVER_LAPSES), 0) : 0;
    return is_read;
}

static int read_token(const struct yaml_node *node, void *target, struct error *err)
{
    struct template_names names = {{[VALUE_NAME] = "name", [VALUE_UID] = "uid"}, VALUES};
    int code = yaml_expect(node, YAML_TEXT, err);
    if (code || !*node->text)
        return code ? code : yaml_fail(node, err, "an authorisation cannot be empty");
    if (token_template_parse(node->file->arena, text_of(node->text), &names, target, err)) {
        error_prefix(err, "bad authorisation '%s'", text_shown(text_of(node->text)).string);
        return yaml_locate(node, err);
    }
    return names.count == VALUES
               ? 0
               : yaml_fail(node, err, "an authorisation can have {name} and {uid}, but not {%s}",
                           text_shown(text_of(names.items[VALUES])).string);
}

static int read_until(const struct yaml_node *node, void *target, struct error *err)
{
    const struct cell cell = {node->text, (uint32_t)strlen(node->text), 0};
    return yaml_require(node, text_trim(cell_text(cell)).len && until_read(cell, target),
                        "a date or time, such as 2030-01-31", err);
}

static int read_holding(const struct yaml_node *node, void *target, struct error *err)
{
    static const struct yaml_key KEYS[] = {
        {"auth", read_token, offsetof(struct holding, token), true},
        {"until", read_until, offsetof(struct holding, until), false},
        {0}};
    struct holding *holding = target;
    holding->until = NEVER_LAPSES;
    return node->kind == YAML_MAP ? yaml_read_keys(node, KEYS, holding, err)
                                  : read_token(node, &holding->token, err);
}

static int read_holder(const struct yaml_node *node, void *target, struct error *err)
{
    struct holder *holder = target;
    *holder = (struct holder){node->key, .holding_count = node->count, .line = node->line};
    holder->is_id = id_parse(node->key, &holder->id);
    if (!holder->is_id && !node->key[strspn(node->key, "0123456789")])
        return yaml_fail(node, err, "%s is too large for a uid or gid", node->key);
    holder->holdings =
        yaml_read_items(node, YAML_LIST, read_holding, sizeof *holder->holdings, err);
    return holder->holdings ? 0 : err->code;
}

static void note_holdings(struct holders *holders, const struct holder *holder)
{
    for (size_t i = 0; i < holder->holding_count; i++) {
        holders->lapse |= holder->holdings[i].until != NEVER_LAPSES;
        for (const struct template_piece *piece = holder->holdings[i].token.pieces;
             piece->name >= 0; piece++)
            holders->use_names |= piece->name == VALUE_NAME;
    }
}

int users_read(const struct yaml_node *node, void *target, struct error *err)
{
    struct holders *holders = target;
    if (!(holders->items =
              yaml_read_items(node, YAML_MAP, read_holder, sizeof(struct holder), err)))
        return err->code;
    for (const struct holder *holder = holders->items; holder < holders->items + node->count;
         holder++) {
        note_holdings(holders, holder);
        *(strcmp(holder->name, "*") ? &holders->items[holders->count++] : &holders->everyone) =
            *holder;
    }
    for (size_t i = 0; i < holders->count; i++)
        if (!text_map_put(&holders->by_name, node->file->arena, text_of(holders->items[i].name),
                          &holders->items[i]))
            return fail_memory(err);
    return 0;
}

int groups_read(const struct yaml_node *node, void *target, struct error *err)
{
    const struct yaml_node *any = node->kind == YAML_MAP ? yaml_find(node, "*") : NULL;
    return any ? yaml_fail(any, err, "\"*\" stands for everyone only under 'users'")
               : users_read(node, target, err);
}

static int add_token(struct entitlement *entitlement, struct text token, struct error *err)
{
    token.data = arena_copy(entitlement->arena, token.data, token.len);
    entitlement->tokens = arena_extend(entitlement->arena, entitlement->tokens,
                                       entitlement->token_count, sizeof token);
    if (!token.data || !entitlement->tokens)
        return fail_memory(err);
    entitlement->tokens[entitlement->token_count++] = token;
    return 0;
}

int entitlement_add(struct entitlement *entitlement, const struct holder *holder, struct error *err)
{
    char name[LONGEST_TOKEN + 2 + PADDING] = "", uid[sizeof entitlement->uid + PADDING] = "";
    char room[LONGEST_TOKEN + PADDING];
    const struct text values[VALUES] = {
        [VALUE_NAME] =
            text_of(strncat(name, entitlement->name ? entitlement->name : "", LONGEST_TOKEN + 1)),
        [VALUE_UID] = text_of(memcpy(uid, entitlement->uid, sizeof entitlement->uid))};
    int code = 0;
    for (size_t i = 0; !code && i < holder->holding_count; i++) {
        const struct token_template *template = &holder->holdings[i].token;
        const struct text token = template->pieces->name < 0
                                      ? template->pieces->text
                                      : token_template_fill(template, values, room);
        if (token.len && entitlement_takes(entitlement, holder->holdings[i].until))
            code = add_token(entitlement, token, err);
    }
    return code;
}
