/* Strict YAML: one document of maps, lists and texts, with no tag, anchor, alias, repeated key or
 * missing value. Every fault is EINVAL, and reads `FILE:LINE: cause`. */
#pragma once

#include "base/arena.h"
#include "base/digest.h"
#include "base/text.h"

enum yaml_kind { YAML_TEXT, YAML_LIST, YAML_MAP };

struct yaml_node {
    enum yaml_kind kind;
    struct yaml_file *file;
    const char *key;         /* if it is a value in a map, else NULL */
    const char *name;        /* for messages: its key, or that of the list that it is in */
    unsigned line;           /* where its key stands, or else where it starts */
    const char *text;        /* "" for a list or a map */
    struct yaml_node *items; /* of a list or a map, in order */
    size_t count;
};

struct yaml_file {
    const char *name;
    struct arena *arena; /* holds the nodes, and what is made of them */
};

/* An empty document is an empty map. `name` must outlive the nodes. */
int yaml_parse(struct arena *arena, const char *name, struct text source, struct yaml_node *root,
               struct error *err);

/* Puts the node's file and line before the message in `err`. */
#define yaml_locate(node, err) fail_within(err, "%s:%u", (node)->file->name, (node)->line)
#define yaml_fail(node, err, ...) (error_set(err, EINVAL, __VA_ARGS__), yaml_locate(node, err))

/* Of what a node says, its key included; not of where it stands. */
struct digest yaml_digest(const struct yaml_node *node);

int yaml_expect(const struct yaml_node *node, enum yaml_kind kind, struct error *err);
/* Fails unless it is a text, and `is_right`. `wanted` goes after "must be". */
int yaml_require(const struct yaml_node *node, bool is_right, const char *wanted,
                 struct error *err);
/* NULL if the map has no such key. */
struct yaml_node *yaml_find(const struct yaml_node *map, const char *key);
/* Which of `words` it is. They end with NULL. */
int yaml_choice(const struct yaml_node *node, const char *const *words, unsigned *choice,
                struct error *err);

typedef int yaml_reader(const struct yaml_node *node, void *target, struct error *err);

/* A key that a map may have. `read` gets the map's target, `offset` bytes on. */
struct yaml_key {
    const char *name;
    yaml_reader *read;
    size_t offset;
    bool is_required;
};

/* Reads a map whose keys are known. `keys` ends with a row of zeros. */
int yaml_read_keys(const struct yaml_node *map, const struct yaml_key *keys, void *target,
                   struct error *err);
/* Reads each item of a list or a map into a new array of `node->count` zeroed items. NULL is a
 * failure, with its code in `err`. */
void *yaml_read_items(const struct yaml_node *node, enum yaml_kind kind, yaml_reader *read,
                      size_t item_size, struct error *err);
/* Readers into a `const char *` and a `bool`. */
yaml_reader yaml_read_text, yaml_read_bool;
