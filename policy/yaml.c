/* Builds a tree from libyaml's events, and reads values out of it. */
#include "policy/yaml.h"

#include <stdlib.h>
#include <strings.h>
#include <yaml.h>

#include "base/buf.h"
#include "base/limits.h"
#include "base/suggest.h"
#include "base/util.h"

struct yaml_loader {
    yaml_parser_t libyaml;
    yaml_event_t event; /* the current one */
    struct yaml_file *file;
    struct text source;
};

static struct yaml_node place_of(const struct yaml_loader *parser, yaml_mark_t mark)
{
    return (struct yaml_node){.file = parser->file, .line = (unsigned)mark.line + 1, .text = ""};
}

static int syntax_fault(const struct yaml_loader *parser, struct error *err)
{
    const yaml_parser_t *libyaml = &parser->libyaml;
    if (libyaml->error == YAML_MEMORY_ERROR || !libyaml->problem)
        return fail_memory(err);
    struct yaml_node place = place_of(parser, libyaml->problem_mark);
    if (libyaml->error == YAML_READER_ERROR) /* has an offset, and no line */
        for (size_t i = 0; i < MIN(libyaml->problem_offset, parser->source.len); i++)
            place.line += parser->source.data[i] == '\n';
    if (!libyaml->context)
        return yaml_fail(&place, err, "bad YAML: %s", libyaml->problem);
    bool is_alias = strstr(libyaml->context, "alias") != NULL;
    return yaml_fail(&place, err, "bad YAML: %s %s from line %zu%s", libyaml->problem,
                     libyaml->context, libyaml->context_mark.line + 1,
                     is_alias ? "; put quotes around text that starts with *" : "");
}

static const char *forbidden_in(const yaml_event_t *event)
{
    const yaml_char_t *anchor = NULL, *tag = NULL;
    if (event->type == YAML_ALIAS_EVENT)
        return "a YAML alias (*) is not allowed";
    if (event->type == YAML_SCALAR_EVENT) {
        anchor = event->data.scalar.anchor;
        tag = event->data.scalar.tag;
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        anchor = event->data.sequence_start.anchor;
        tag = event->data.sequence_start.tag;
    } else if (event->type == YAML_MAPPING_START_EVENT) {
        anchor = event->data.mapping_start.anchor;
        tag = event->data.mapping_start.tag;
    }
    if (anchor)
        return "a YAML anchor (&) is not allowed, nor an alias of it";
    return tag ? "a YAML tag (!) is not allowed" : NULL;
}

static int advance(struct yaml_loader *parser, struct error *err)
{
    yaml_event_delete(&parser->event);
    if (!yaml_parser_parse(&parser->libyaml, &parser->event))
        return syntax_fault(parser, err);
    struct yaml_node place = place_of(parser, parser->event.start_mark);
    const char *fault = forbidden_in(&parser->event);
    return fault ? yaml_fail(&place, err, "%s; if it is text, put quotes around it", fault) : 0;
}

static bool is_null(const yaml_event_t *event)
{
    if (event->type != YAML_SCALAR_EVENT)
        return false;
    const char *text = (const char *)event->data.scalar.value;
    if (event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE)
        return !*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0;
    return !*text && event->data.scalar.style != YAML_SINGLE_QUOTED_SCALAR_STYLE &&
           event->data.scalar.style != YAML_DOUBLE_QUOTED_SCALAR_STYLE;
}

static int copy_scalar(struct yaml_loader *parser, const struct yaml_node *place, const char **text,
                       struct error *err)
{
    const char *value = (const char *)parser->event.data.scalar.value;
    if (strlen(value) != parser->event.data.scalar.length)
        return yaml_fail(place, err, "a NUL character is not allowed");
    *text = arena_string(parser->file->arena, value);
    return *text ? 0 : fail_memory(err);
}

static int parse_key(struct yaml_loader *parser, struct yaml_node *item, struct error *err)
{
    if (parser->event.type != YAML_SCALAR_EVENT || parser->event.data.scalar.length == 0)
        return yaml_fail(item, err, "a key must be text, and not empty");
    int code = copy_scalar(parser, item, &item->key, err);
    item->name = item->key;
    return code ? code : advance(parser, err);
}

static int compare_keys(const void *left, const void *right)
{
    const struct yaml_node *a = left, *b = right;
    int order = strcmp(a->key, b->key);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

static int refuse_repeats(const struct yaml_node *map, struct error *err)
{
    if (map->count < 2)
        return 0;
    struct yaml_node *sorted = malloc(map->count * sizeof *sorted);
    if (!sorted)
        return fail_memory(err);
    memcpy(sorted, map->items, map->count * sizeof *sorted);
    qsort(sorted, map->count, sizeof *sorted, compare_keys);
    int code = 0;
    for (size_t i = 1; !code && i < map->count; i++)
        if (strcmp(sorted[i - 1].key, sorted[i].key) == 0)
            code = yaml_fail(&sorted[i], err, "repeated key '%s'; it is on line %u too",
                             text_shown(text_of(sorted[i].key)).string, sorted[i - 1].line);
    free(sorted);
    return code;
}

/* Reads the value that starts at the current event, into a node that has its place and name. */
static int parse_value(struct yaml_loader *parser, struct yaml_node *node, unsigned depth,
                       struct error *err)
{
    if (is_null(&parser->event))
        return yaml_fail(node, err, "missing value %s '%s'; an empty one is \"\", [] or {}",
                         node->key ? "for" : "in", text_shown(text_of(node->name)).string);
    if (parser->event.type == YAML_SCALAR_EVENT)
        return copy_scalar(parser, node, &node->text, err);
    if (depth == MAX_NESTING)
        return yaml_fail(node, err, "nested more than %d deep", MAX_NESTING);

    bool is_map = parser->event.type == YAML_MAPPING_START_EVENT;
    node->kind = is_map ? YAML_MAP : YAML_LIST;
    int code;
    while (!(code = advance(parser, err))) {
        if (parser->event.type == (is_map ? YAML_MAPPING_END_EVENT : YAML_SEQUENCE_END_EVENT))
            return is_map ? refuse_repeats(node, err) : 0;
        node->items = arena_extend(parser->file->arena, node->items, node->count, sizeof *node);
        if (!node->items)
            return fail_memory(err);
        struct yaml_node *item = &node->items[node->count++];
        *item = place_of(parser, parser->event.start_mark);
        item->name = node->name;
        code = is_map ? parse_key(parser, item, err) : 0;
        if (code || (code = parse_value(parser, item, depth + 1, err)))
            break;
    }
    return code;
}

static int parse_stream(struct yaml_loader *parser, struct yaml_node *root, struct error *err)
{
    *root = (struct yaml_node){.kind = YAML_MAP, .file = parser->file, .name = "", .line = 1};
    unsigned documents = 0;
    int code = 0;
    while (!code && !(code = advance(parser, err))) {
        const yaml_event_t *event = &parser->event;
        struct yaml_node place = place_of(parser, event->start_mark);
        if (event->type == YAML_STREAM_END_EVENT)
            break;
        if (event->type == YAML_DOCUMENT_START_EVENT && documents++)
            return yaml_fail(&place, err, "a second YAML document is not allowed");
        if (event->type == YAML_MAPPING_START_EVENT)
            code = parse_value(parser, root, 0, err);
        else if (event->type == YAML_SEQUENCE_START_EVENT ||
                 (event->type == YAML_SCALAR_EVENT && event->data.scalar.length))
            return yaml_fail(&place, err, "the file must be a map, with lines like `key: value`");
    }
    return code;
}

int yaml_parse(struct arena *arena, const char *name, struct text source, struct yaml_node *root,
               struct error *err)
{
    struct yaml_loader parser = {.file = ARENA_NEW(arena, struct yaml_file, 1), .source = source};
    if (!parser.file || !yaml_parser_initialize(&parser.libyaml))
        return fail_memory(err);
    *parser.file = (struct yaml_file){name, arena};
    const char *bytes = source.len ? source.data : "";
    yaml_parser_set_input_string(&parser.libyaml, (const unsigned char *)bytes, source.len);
    int code = parse_stream(&parser, root, err);
    yaml_event_delete(&parser.event);
    yaml_parser_delete(&parser.libyaml);
    return code;
}

int yaml_expect(const struct yaml_node *node, enum yaml_kind kind, struct error *err)
{
    static const char *const KINDS[] = {"a single value", "a list like [a, b]",
                                        "a map like {key: value}"};
    if (node->kind == kind)
        return 0;
    return yaml_fail(node, err, "%s'%s' must be %s", node->key ? "" : "each item of ",
                     text_shown(text_of(node->name)).string, KINDS[kind]);
}

int yaml_require(const struct yaml_node *node, bool is_right, const char *wanted, struct error *err)
{
    if (node->kind != YAML_TEXT || is_right)
        return yaml_expect(node, YAML_TEXT, err);
    return yaml_fail(node, err, "'%s' must be %s, not '%s'", text_shown(text_of(node->name)).string,
                     wanted, text_shown(text_of(node->text)).string);
}

int yaml_read_text(const struct yaml_node *node, void *target, struct error *err)
{
    *(const char **)target = node->text;
    return yaml_expect(node, YAML_TEXT, err);
}

int yaml_choice(const struct yaml_node *node, const char *const *words, unsigned *choice,
                struct error *err)
{
    for (*choice = 0; words[*choice]; ++*choice)
        if (strcasecmp(words[*choice], node->text) == 0)
            return 0;
    *choice = 0;
    struct buf known = {0};
    for (size_t i = 0; words[i]; i++)
        buf_printf(&known, "%s%s", i == 0 ? "" : words[i + 1] ? ", " : " or ", words[i]);
    int code = yaml_require(node, false, buf_string(&known), err);
    buf_free(&known);
    return code;
}

int yaml_read_bool(const struct yaml_node *node, void *target, struct error *err)
{
    static const char *const WORDS[] = {"true", "false", "yes", "no", NULL};
    unsigned choice = 0;
    int code = yaml_choice(node, WORDS, &choice, err);
    *(bool *)target = choice % 2 == 0;
    return code;
}

static int read_key(const struct yaml_node *item, const struct yaml_key *keys, void *target,
                    struct error *err)
{
    for (const struct yaml_key *key = keys; key->name; key++)
        if (strcmp(key->name, item->key) == 0)
            return key->read(item, (char *)target + key->offset, err);
    struct suggestion suggestion = suggestion_for(text_of(item->key));
    struct buf known = {0};
    for (const struct yaml_key *key = keys; key->name; key++) {
        suggestion_offer(&suggestion, key->name);
        buf_printf(&known, "%s%s", key == keys ? "; the keys here are " : ", ", key->name);
    }
    int code = yaml_fail(item, err, "unknown key '%s'%s", text_shown(text_of(item->key)).string,
                         *suggestion.hint ? suggestion.hint : buf_string(&known));
    buf_free(&known);
    return code;
}

struct yaml_node *yaml_find(const struct yaml_node *map, const char *key)
{
    for (size_t i = 0; map->kind == YAML_MAP && i < map->count; i++)
        if (strcmp(map->items[i].key, key) == 0)
            return &map->items[i];
    return NULL;
}

int yaml_read_keys(const struct yaml_node *map, const struct yaml_key *keys, void *target,
                   struct error *err)
{
    int code = yaml_expect(map, YAML_MAP, err);
    for (size_t i = 0; !code && i < map->count; i++)
        code = read_key(&map->items[i], keys, target, err);
    for (; !code && keys->name; keys++)
        if (keys->is_required && !yaml_find(map, keys->name))
            code = yaml_fail(map, err, "%s'%s' needs a '%s'", map->key ? "" : "each item of ",
                             text_shown(text_of(map->name)).string, keys->name);
    return code;
}

void *yaml_read_items(const struct yaml_node *node, enum yaml_kind kind, yaml_reader *read,
                      size_t item_size, struct error *err)
{
    char *items = arena_zeroed(node->file->arena, node->count * item_size);
    int code = items ? yaml_expect(node, kind, err) : fail_memory(err);
    for (size_t i = 0; !code && i < node->count; i++)
        code = read(&node->items[i], items + i * item_size, err);
    return code ? NULL : items;
}

static void digest_node(struct digester *digester, const struct yaml_node *node)
{
    digest_add_string(digester, node->key);
    digest_add_string(digester, node->kind == YAML_TEXT ? node->text : NULL);
    digest_add_number(digester, node->count);
    for (size_t i = 0; i < node->count; i++)
        digest_node(digester, &node->items[i]);
}

struct digest yaml_digest(const struct yaml_node *node)
{
    struct digester digester;
    digest_begin(&digester);
    digest_node(&digester, node);
    return digest_end(&digester);
}
