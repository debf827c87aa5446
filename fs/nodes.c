/* Two trees, by id and by name, and a queue of the files that nobody holds. Folders are not
 * evicted: that would break getcwd() in them, and DATA bounds their number. */
#include "fs/nodes.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

enum {
    NODE_OVERHEAD = 80, /* what the trees and the allocator add */
    SPARED_NODES = 512, /* the newest idle ones may be between a lookup and its open */
};

struct nodes {
    size_t max_bytes;
    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t crowded;
    void *by_id, *by_name;
    TAILQ_HEAD(, node) idle;
    uint64_t last_id;
    size_t count, idle_count, bytes;
    bool stopped;
};

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_ids(const void *a, const void *b)
{
    return compare_numbers(((const struct node *)a)->id, ((const struct node *)b)->id);
}

static int compare_names(const void *left, const void *right)
{
    const struct node *a = left, *b = right;
    const struct view_identity *x = &a->content.identity, *y = &b->content.identity;
    int order = compare_numbers(a->is.parent, b->is.parent);
    order = order ? order : compare_numbers(a->is.kind, b->is.kind);
    order = order ? order : compare_numbers(a->is.uid, b->is.uid);
    order = order ? order : memcmp(&x->key, &y->key, sizeof x->key);
    order = order ? order : compare_numbers(x->edition, y->edition);
    order = order ? order : strcmp(x->version.string, y->version.string);
    order = order ? order : strcmp(a->is.folder, b->is.folder);
    return order ? order : strcmp(a->is.name, b->is.name);
}

static bool is_found_by_name(const struct node *node)
{
    return node_is_folder(node) || node->is.kind == NODE_VIEW;
}

static bool is_idle(const struct node *node)
{
    return node->holds == 0 && !node_is_folder(node);
}

static size_t node_bytes(const struct node *node)
{
    return sizeof *node + strlen(node->is.folder) + strlen(node->is.name) + 2;
}

static void queue(struct nodes *nodes, struct node *node)
{
    TAILQ_INSERT_TAIL(&nodes->idle, node, idle);
    nodes->idle_count++;
}

static void unqueue(struct nodes *nodes, struct node *node)
{
    TAILQ_REMOVE(&nodes->idle, node, idle);
    nodes->idle_count--;
}

static struct node *insert(struct nodes *nodes, const struct node *model)
{
    struct node *node = malloc(node_bytes(model));
    if (!node)
        return NULL;
    *node = *model;
    node->id = ++nodes->last_id;
    char *name = stpcpy(node->strings, model->is.folder) + 1;
    stpcpy(name, model->is.name);
    node->is.folder = node->strings;
    node->is.name = name;
    if (!tsearch(node, &nodes->by_id, compare_ids) ||
        (is_found_by_name(node) && !tsearch(node, &nodes->by_name, compare_names))) {
        tdelete(node, &nodes->by_id, compare_ids);
        free(node);
        return NULL;
    }
    if (is_idle(node))
        queue(nodes, node);
    nodes->count++;
    nodes->bytes += node_bytes(node) + NODE_OVERHEAD;
    return node;
}

static struct node *take_out(struct nodes *nodes, struct node *node)
{
    tdelete(node, &nodes->by_id, compare_ids);
    if (is_found_by_name(node))
        tdelete(node, &nodes->by_name, compare_names);
    if (is_idle(node))
        unqueue(nodes, node);
    nodes->count--;
    nodes->bytes -= node_bytes(node) + NODE_OVERHEAD;
    return node;
}

static void drop_if_unused(struct nodes *nodes, struct node *node)
{
    if (node->holds == 0 && node->lookups == 0)
        free(take_out(nodes, node));
}

static struct node *hold(struct nodes *nodes, struct node *node)
{
    if (is_idle(node))
        unqueue(nodes, node);
    node->holds++;
    return node;
}

static struct node *find(struct nodes *nodes, uint64_t id)
{
    struct node **found = tfind(&(struct node){.id = id}, &nodes->by_id, compare_ids);
    return found ? *found : NULL;
}

/* A held node may be a waiting reader's, who then comes round to a second one. */
static bool is_over(const struct nodes *nodes, size_t bytes)
{
    const size_t held = nodes->count - nodes->idle_count;
    return nodes->bytes > bytes && nodes->idle_count > SPARED_NODES + 2 * held;
}

static bool wants_eviction(const struct nodes *nodes)
{
    return is_over(nodes, nodes->max_bytes / 2);
}

int nodes_open(uid_t owner, size_t max_bytes, struct nodes **nodes, struct error *err)
{
    struct nodes *made = malloc(sizeof *made);
    if (!made)
        return fail_memory(err);
    *made = (struct nodes){.max_bytes = max_bytes,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .crowded = PTHREAD_COND_INITIALIZER,
                           .last_id = ROOT_NODE - 1};
    TAILQ_INIT(&made->idle);
    if (!insert(made, &(struct node){.is = {NODE_FOLDER, 0, owner, "", ""}, .holds = 1})) {
        free(made);
        return fail_memory(err);
    }
    *nodes = made;
    return 0;
}

static void leave(void *node)
{
    (void)node;
}

void nodes_close(struct nodes *nodes)
{
    if (!nodes)
        return;
    tdestroy(nodes->by_name, leave);
    tdestroy(nodes->by_id, free);
    free(nodes);
}

size_t nodes_count(struct nodes *nodes)
{
    pthread_mutex_lock(&nodes->lock);
    size_t count = nodes->count;
    pthread_mutex_unlock(&nodes->lock);
    return count;
}

int nodes_enter(struct nodes *nodes, const struct node_name *name, const struct content *content,
                struct node **node, struct error *err)
{
    struct node model = {.is = *name, .bound = content != NULL};
    if (content)
        model.content = *content;

    pthread_mutex_lock(&nodes->lock);
    struct node **found = tfind(&model, &nodes->by_name, compare_names);
    *node = found ? *found : insert(nodes, &model);
    if (*node)
        hold(nodes, *node)->lookups++;
    /* Eviction queues for a folder's lock behind lookups, so a flood of them can outrun it. The
     * kernel then keeps the name until it wants the memory. */
    while (is_over(nodes, nodes->max_bytes))
        free(take_out(nodes, TAILQ_FIRST(&nodes->idle)));
    if (wants_eviction(nodes))
        pthread_cond_signal(&nodes->crowded);
    pthread_mutex_unlock(&nodes->lock);
    return *node ? 0 : fail_memory(err);
}

struct node *node_enter_again(struct nodes *nodes, struct node *node)
{
    pthread_mutex_lock(&nodes->lock);
    hold(nodes, node)->lookups++;
    pthread_mutex_unlock(&nodes->lock);
    return node;
}

bool nodes_has(struct nodes *nodes, const struct node_name *name, const struct content *content)
{
    struct node model = {.is = *name, .content = *content};
    pthread_mutex_lock(&nodes->lock);
    bool found = tfind(&model, &nodes->by_name, compare_names) != NULL;
    pthread_mutex_unlock(&nodes->lock);
    return found;
}

void nodes_forget(struct nodes *nodes, uint64_t id, uint64_t lookups)
{
    pthread_mutex_lock(&nodes->lock);
    struct node *node = find(nodes, id);
    if (node) {
        node->lookups -= lookups < node->lookups ? lookups : node->lookups;
        drop_if_unused(nodes, node);
    }
    pthread_mutex_unlock(&nodes->lock);
}

struct node *nodes_get(struct nodes *nodes, uint64_t id)
{
    pthread_mutex_lock(&nodes->lock);
    struct node *node = find(nodes, id);
    if (node)
        hold(nodes, node);
    pthread_mutex_unlock(&nodes->lock);
    return node;
}

struct node *node_hold(struct nodes *nodes, struct node *node)
{
    pthread_mutex_lock(&nodes->lock);
    hold(nodes, node);
    pthread_mutex_unlock(&nodes->lock);
    return node;
}

void node_release(struct nodes *nodes, struct node *node)
{
    pthread_mutex_lock(&nodes->lock);
    node->holds--;
    if (is_idle(node))
        queue(nodes, node);
    drop_if_unused(nodes, node);
    pthread_mutex_unlock(&nodes->lock);
}

bool node_content(struct nodes *nodes, const struct node *node, struct content *content)
{
    pthread_mutex_lock(&nodes->lock);
    bool bound = node->bound;
    *content = node->content;
    pthread_mutex_unlock(&nodes->lock);
    return bound;
}

bool node_bind(struct nodes *nodes, struct node *node, const struct content *content)
{
    pthread_mutex_lock(&nodes->lock);
    if (!node->bound)
        node->content = *content;
    node->bound = true;
    bool same = digest_equal(&node->content.identity.key, &content->identity.key) &&
                node->content.identity.edition == content->identity.edition &&
                node->content.size == content->size;
    pthread_mutex_unlock(&nodes->lock);
    return same;
}

void node_opened(struct nodes *nodes, struct node *node, struct result *result)
{
    pthread_mutex_lock(&nodes->lock);
    hold(nodes, node)->opens++;
    if (result && !node->result)
        node->result = result_hold(result);
    pthread_mutex_unlock(&nodes->lock);
}

void node_closed(struct nodes *nodes, struct node *node)
{
    struct result *result = NULL;
    pthread_mutex_lock(&nodes->lock);
    if (--node->opens == 0) {
        result = node->result;
        node->result = NULL;
    }
    pthread_mutex_unlock(&nodes->lock);
    result_release(result);
    node_release(nodes, node);
}

bool node_is_open(struct nodes *nodes, const struct node *node)
{
    pthread_mutex_lock(&nodes->lock);
    bool open = node->opens > 0;
    pthread_mutex_unlock(&nodes->lock);
    return open;
}

struct result *node_result(struct nodes *nodes, const struct node *node)
{
    pthread_mutex_lock(&nodes->lock);
    struct result *result = node->result ? result_hold(node->result) : NULL;
    pthread_mutex_unlock(&nodes->lock);
    return result;
}

struct node *nodes_evict(struct nodes *nodes)
{
    pthread_mutex_lock(&nodes->lock);
    while (!nodes->stopped && !wants_eviction(nodes))
        pthread_cond_wait(&nodes->crowded, &nodes->lock);
    struct node *node = nodes->stopped ? NULL : take_out(nodes, TAILQ_FIRST(&nodes->idle));
    pthread_mutex_unlock(&nodes->lock);
    return node;
}

void nodes_stop_evicting(struct nodes *nodes)
{
    pthread_mutex_lock(&nodes->lock);
    nodes->stopped = true;
    pthread_cond_signal(&nodes->crowded);
    pthread_mutex_unlock(&nodes->lock);
}
