/* Every open finds its view afresh, so one that comes through /proc/PID/fd, with no lookup, meets
 * the policy of its moment too. If the result is not what the node stands for, it is pinned and the
 * kernel is sent round again, to the right node. */
#include "fs/views.h"

#include <stdlib.h>

#include "base/util.h"
#include "fs/flights.h"
#include "fs/handles.h"
#include "fs/pins.h"

struct request {
    struct passenger passenger;
    struct fs *fs;
    struct node *node;
    struct view *view;
    content_reply *reply; /* NULL for an open */
    size_t room;
};

static void free_request(struct request *request)
{
    if (request->view)
        view_release(request->view);
    node_release(request->fs->nodes, request->node);
    free(request);
}

static void give_up(struct waiter *waiter)
{
    struct request *request = CONTAINER_OF(waiter, struct request, passenger.waiter);
    flights_cancel_empty(request->fs);
    reply_error(waiter->req, EINTR);
    free_request(request);
}

/* NULL, after a reply, if there is no such view any more. */
static struct request *begin_request(struct fs *fs, fuse_req_t req, struct node *node,
                                     void (*arrive)(struct passenger *, struct outcome *))
{
    struct request *request = malloc(sizeof *request);
    if (!request) {
        reply_error(req, ENOMEM);
        return NULL;
    }
    *request = (struct request){.passenger = {{.req = req, .give_up = give_up}, arrive},
                                .fs = fs,
                                .node = node_hold(fs->nodes, node)};
    struct error err;
    struct view *view;
    if (fs_find_view(fs, &node->is, &view, &err)) {
        fs_refuse(fs, req, node, &err);
        free_request(request);
        return NULL;
    }
    request->view = view;
    return request;
}

/* A result may be newer than the view, or have been made for another reader. */
static struct content content_of(const struct view *view, const struct outcome *outcome)
{
    const struct view_identity *asked = view_identity(view);
    if (!outcome->result)
        return (struct content){*asked, outcome->size};
    const struct view_identity *got = result_identity(outcome->result);
    return (struct content){digest_equal(&got->key, &asked->key) ? *asked : *got,
                            result_size(outcome->result)};
}

static void arrive_to_settle(struct passenger *passenger, struct outcome *outcome)
{
    struct request *request = CONTAINER_OF(passenger, struct request, passenger);
    struct fs *fs = request->fs;
    struct node *node = request->node;
    if (outcome->err.code) {
        fs_refuse(fs, passenger->waiter.req, node, &outcome->err);
    } else if (outcome->sized || outcome->result || outcome->stream) {
        if (outcome->result)
            journal_add_notes(fs->journal, topic_of(&node->is), result_notes(outcome->result));
        struct content content = content_of(request->view, outcome);
        if (!node_bind(fs->nodes, node, &content))
            node_content(fs->nodes, node, &content);
        request->reply(passenger->waiter.req, node, &content, request->room);
    } else {
        flights_join(fs, GOAL_RESULT, request->view, passenger);
        return;
    }
    free_request(request);
}

void settle_view(struct fs *fs, fuse_req_t req, struct node *node, content_reply *reply,
                 size_t room)
{
    struct content content;
    if (node_content(fs->nodes, node, &content)) {
        reply(req, node, &content, room);
        return;
    }
    struct request *request = begin_request(fs, req, node, arrive_to_settle);
    if (!request)
        return;
    request->reply = reply;
    request->room = room;
    flights_join(fs, view_is_stream(request->view) ? GOAL_STREAM : GOAL_KNOWN_SIZE, request->view,
                 &request->passenger);
}

/* The kernel took a placeholder for empty at lookup, so its page cache is of use only after a store
 * of the last byte has extended it. That locks a page, and so must not meet a read. */
static bool tell_size(struct fs *fs, const struct node *node, struct result *result)
{
    uint64_t size = result_size(result);
    struct iovec last;
    if (size == 0 || node_is_open(fs->nodes, node) || !result_peek(result, size - 1, 1, &last, 1))
        return size == 0;
    struct fuse_bufvec bytes = FUSE_BUFVEC_INIT(1);
    bytes.buf[0].mem = last.iov_base;
    return fuse_lowlevel_notify_store(fs->session, node->id, (off_t)size - 1, &bytes, 0) == 0;
}

/* For an open that cannot be sent to another node. */
static void open_in_place(struct fs *fs, fuse_req_t req, struct node *node,
                          const struct pinned *ready)
{
    if (node_bind(fs->nodes, node, &ready->content)) {
        bool sized = node->is.kind == NODE_VIEW || tell_size(fs, node, ready->result);
        open_result(fs, req, node, ready->result, sized);
        return;
    }
    /* Like a file that has been replaced, it lasts as long as somebody has it open. */
    struct result *old = node_result(fs->nodes, node);
    if (old) {
        open_result(fs, req, node, old, node->is.kind == NODE_VIEW);
        result_release(old);
        return;
    }
    struct error err;
    error_set(&err, ESTALE, "the version behind this descriptor is gone; open the view by name");
    fs_refuse(fs, req, node, &err);
}

static void open_ready(struct fs *fs, fuse_req_t req, struct node *node, const struct pinned *ready)
{
    pid_t thread = fuse_req_ctx(req)->pid;
    struct error err;
    if (thread == 0 || (node->is.kind == NODE_VIEW && node_bind(fs->nodes, node, &ready->content)))
        open_in_place(fs, req, node, ready);
    else if (pins_add(fs, thread, node, ready, &err))
        fs_refuse(fs, req, node, &err);
    else
        reply_error(req, ESTALE);
}

static void arrive_to_open(struct passenger *passenger, struct outcome *outcome)
{
    struct request *request = CONTAINER_OF(passenger, struct request, passenger);
    struct fs *fs = request->fs;
    fuse_req_t req = passenger->waiter.req;
    struct pinned ready = {content_of(request->view, outcome), outcome->result};
    if (outcome->err.code) {
        fs_refuse(fs, req, request->node, &outcome->err);
    } else if (outcome->stream) {
        node_bind(fs->nodes, request->node, &ready.content);
        open_stream(fs, req, request->node, outcome->stream);
        outcome->stream = NULL;
    } else {
        open_ready(fs, req, request->node, &ready);
    }
    free_request(request);
}

void open_view(struct fs *fs, fuse_req_t req, struct node *node)
{
    struct pinned pinned;
    if (pins_take(fs, fuse_req_ctx(req)->pid, &node->is, &pinned)) {
        open_in_place(fs, req, node, &pinned);
        result_release(pinned.result);
        return;
    }
    struct request *request = begin_request(fs, req, node, arrive_to_open);
    if (!request)
        return;
    bool stream = view_is_stream(request->view);
    struct result *cached =
        stream ? NULL : cache_get(fs->cache, &view_identity(request->view)->key);
    if (cached) {
        arrive_to_open(&request->passenger, &(struct outcome){.result = cached});
        result_release(cached);
    } else {
        flights_join(fs, stream ? GOAL_STREAM : GOAL_RESULT, request->view, &request->passenger);
    }
}
