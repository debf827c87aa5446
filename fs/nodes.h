/* Nodes: what the kernel's inodes stand for. Any thread may use the table.
 *
 * The kernel keeps one size and one page cache for an inode, so a file's node belongs to one user
 * and is bound to one content, for good. Ids are never used twice: one that has been dropped is
 * ESTALE, on which the kernel looks the name up again. */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "engine/view.h"

enum node_kind {
    /* One node for each name. */
    NODE_FOLDER,
    NODE_STATUS_FOLDER,
    /* One for each name, user and content. */
    NODE_VIEW,
    /* A new one for each lookup. */
    NODE_PLACEHOLDER, /* a view whose size was not known at lookup, or a stream */
    NODE_STATUS_FILE,
    /* One for each unfinished upload. */
    NODE_DRAFT,
};

struct content {
    struct view_identity identity;
    uint64_t size;
};

/* What a node is. It never changes. */
struct node_name {
    enum node_kind kind;
    uint64_t parent;
    uid_t uid;
    const char *folder; /* the served folder that it lies in, or that it is */
    const char *name;
};

struct node {
    uint64_t id;
    struct node_name is;
    atomic_llong lookup_time; /* how long its lookup took, until a request counts that as its own */
    /* The table's lock guards the rest. */
    bool bound;
    struct content content;
    struct result *result; /* while it is open */
    unsigned opens;
    unsigned holds;
    uint64_t lookups;
    TAILQ_ENTRY(node) idle;
    char strings[];
};

struct nodes;
enum { ROOT_NODE = 1 };

static inline bool node_is_folder(const struct node *node)
{
    return node->is.kind == NODE_FOLDER || node->is.kind == NODE_STATUS_FOLDER;
}

static inline bool node_is_view(const struct node *node)
{
    return node->is.kind == NODE_VIEW || node->is.kind == NODE_PLACEHOLDER;
}

/* Whether they are one path, be it for different users. */
static inline bool node_names_match(const struct node_name *a, const struct node_name *b)
{
    return strcmp(a->name, b->name) == 0 && strcmp(a->folder, b->folder) == 0;
}

int nodes_open(uid_t owner, size_t max_bytes, struct nodes **nodes, struct error *err);
void nodes_close(struct nodes *nodes);
size_t nodes_count(struct nodes *nodes);

/* Finds or makes a node, holds it, and counts a lookup. `content` NULL leaves it unbound. */
int nodes_enter(struct nodes *nodes, const struct node_name *name, const struct content *content,
                struct node **node, struct error *err);
/* Holds a node that is held already, and counts a lookup. */
struct node *node_enter_again(struct nodes *nodes, struct node *node);
/* Whether nodes_enter() would find one. */
bool nodes_has(struct nodes *nodes, const struct node_name *name, const struct content *content);
void nodes_forget(struct nodes *nodes, uint64_t id, uint64_t lookups);
/* Held, or NULL. */
struct node *nodes_get(struct nodes *nodes, uint64_t id);
struct node *node_hold(struct nodes *nodes, struct node *node);
void node_release(struct nodes *nodes, struct node *node);

/* False if it is not bound. */
bool node_content(struct nodes *nodes, const struct node *node, struct content *content);
/* Binds it, unless it is bound. Says whether it now has this content. */
bool node_bind(struct nodes *nodes, struct node *node, const struct content *content);

/* Counts an open file. `result` is NULL, or of the node's content. */
void node_opened(struct nodes *nodes, struct node *node, struct result *result);
void node_closed(struct nodes *nodes, struct node *node);
bool node_is_open(struct nodes *nodes, const struct node *node);
/* What its open files read, held; or NULL. */
struct result *node_result(struct nodes *nodes, const struct node *node);

/* Waits until the table is too full, and takes the longest unused file out of it. The caller frees
 * it with free(). NULL once nodes_stop_evicting() has been called. */
struct node *nodes_evict(struct nodes *nodes);
void nodes_stop_evicting(struct nodes *nodes);
