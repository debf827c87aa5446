/* An open meets the policy and the sources of its moment, even one that comes through /proc/PID/fd,
 * with no lookup. If the result is not what the node stands for, it is pinned and the kernel is
 * sent round again, to the right node.
 *
 * A placeholder's open borrows the view that its lookup found. No clock can tell whether the two
 * were one call, but the second round does: a name leads to a new node, and a descriptor to the
 * placeholder again. Then, or before a failure is replied, the view is found afresh.
 *
 * No size or byte is served until the audit log has its line. A pin is made after that, so an open
 * has one line however often the kernel comes round.
 *
 * A deadline counts the time that the lookup took, and not the time since: a node may be held for
 * long before anything is asked of it. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/util.h"
#include "fs/computations.h"
#include "fs/handles.h"
#include "fs/operations.h"
#include "fs/periodic.h"
#include "fs/pins.h"

struct view_request {
    struct subscriber subscriber;
    struct fs *fs;
    struct node *node;
    struct view *view;
    content_reply *reply; /* NULL for an open */
    size_t room;
    int64_t began;
    bool is_second_round; /* the kernel will not come round again */
    /* What will be served, once the audit log has its line. */
    struct audit_waiter logged;
    struct pinned ready;
    struct stream *stream;
};

static void serve(struct audit_waiter *waiter, const struct error *failure);

static void free_request(struct view_request *request)
{
    stream_close(request->stream);
    result_release(request->ready.result);
    view_release(request->view);
    node_release(request->fs->nodes, request->node);
    free(request);
}

static void give_up(struct waiter *waiter)
{
    struct view_request *request = CONTAINER_OF(waiter, struct view_request, subscriber.waiter);
    computations_leave(request->fs, &request->subscriber);
    fs_log_refusal(request->fs, &request->node->is, request->view, EINTR);
    reply_error(waiter->req, EINTR);
    free_request(request);
}

static void refuse(struct view_request *request, const struct error *err)
{
    fs_refuse_view(request->fs, request->subscriber.waiter.req, request->node, request->view, err);
    free_request(request);
}

static void miss_deadline(struct view_request *request)
{
    struct error err;
    (void)fail_deadline(&err);
    request->fs->metrics.deadlines_missed++;
    refuse(request, &err);
}

static void expire(struct waiter *waiter)
{
    struct view_request *request = CONTAINER_OF(waiter, struct view_request, subscriber.waiter);
    computations_leave(request->fs, &request->subscriber);
    miss_deadline(request);
}

/* Says whether the computation has come too late or has failed, and if so replies. */
static bool refuse_outcome(struct view_request *request, const struct arrival *outcome)
{
    if (outcome->err.code)
        refuse(request, &outcome->err);
    else if (waiter_is_late(&request->subscriber.waiter, clock_now()))
        miss_deadline(request);
    else
        return false;
    return true;
}

/* NULL after a reply. */
static struct view_request *new_request(struct fs *fs, fuse_req_t req, struct node *node)
{
    struct view_request *request = malloc(sizeof *request);
    if (!request) {
        reply_error(req, ENOMEM);
        return NULL;
    }
    *request = (struct view_request){
        .subscriber.waiter = {.req = req, .give_up = give_up, .expire = expire},
        .fs = fs,
        .node = node_hold(fs->nodes, node),
        .logged = {serve}};
    return request;
}

/* NULL, after a reply, if there is no such view any more. Takes `borrowed`, which may be NULL. */
static struct view_request *begin_request(struct fs *fs, fuse_req_t req, struct node *node,
                                          struct view *borrowed,
                                          void (*arrive)(struct subscriber *, struct arrival *))
{
    struct view_request *request = new_request(fs, req, node);
    struct error err;
    if (!request) {
        view_release(borrowed);
        return NULL;
    }
    request->subscriber.arrive = arrive;
    request->view = borrowed;
    request->ready.is_borrowed = borrowed != NULL;
    request->began = clock_now() - atomic_exchange(&node->lookup_time, 0);
    if (!borrowed && fs_find_view(fs, &node->is, &request->view, &err)) {
        refuse(request, &err);
        return NULL;
    }
    int64_t allowed = view_deadline(request->view);
    periodic_note_read(fs, &node->is, request->view);
    request->ready.time_allowed = allowed;
    request->subscriber.waiter.deadline = allowed ? request->began + allowed : 0;
    return request;
}

static void log_and_serve(struct view_request *request, enum audit_event event,
                          struct audit_reads *reads)
{
    struct access access = access_of(event, &request->node->is, request->view);
    access.reads = reads;
    fs_add_task(request->fs);
    access_log(request->fs->engine, &access, &request->logged);
}

/* A result may be newer than the view, or have been made for another reader. */
static struct content content_of(const struct view *view, const struct arrival *outcome)
{
    const struct view_identity *asked = view_identity(view);
    if (!outcome->result)
        return (struct content){*asked, outcome->size};
    const struct view_identity *got = result_identity(outcome->result);
    struct content content = {digest_equal(&got->key, &asked->key) ? *asked : *got,
                              result_size(outcome->result)};
    content.identity.edition = got->edition;
    return content;
}

static void serve_outcome(struct view_request *request, const struct arrival *outcome,
                          enum audit_event event)
{
    metrics_count_ready(&request->fs->metrics, clock_now() - request->began,
                        request->ready.time_allowed != 0);
    request->ready.content = content_of(request->view, outcome);
    request->ready.result = outcome->result ? result_hold(outcome->result) : NULL;
    const struct stream *stream = request->stream ? request->stream : outcome->stream;
    log_and_serve(request, event,
                  stream            ? stream_reads(stream)
                  : outcome->result ? result_reads(outcome->result)
                                    : outcome->reads);
}

/* Says whether the result is in the cache. Such a view is ready already, and meets any deadline. */
static bool serve_cached(struct view_request *request, enum audit_event event)
{
    struct fs *fs = request->fs;
    struct result *cached = cache_get(fs->cache, &view_identity(request->view)->key);
    if (!cached)
        return false;
    fs->metrics.cache_hits++;
    serve_outcome(request, &(struct arrival){.result = cached}, event);
    result_release(cached);
    return true;
}

static void await_view(struct view_request *request, enum goal goal, enum audit_event event)
{
    if (view_is_stream(request->view)) {
        computations_join(request->fs, GOAL_STREAM, request->view, &request->subscriber);
    } else if (!serve_cached(request, event)) {
        request->fs->metrics.cache_misses++;
        computations_join(request->fs, goal, request->view, &request->subscriber);
    }
}

static void arrive_to_settle(struct subscriber *subscriber, struct arrival *outcome)
{
    struct view_request *request = CONTAINER_OF(subscriber, struct view_request, subscriber);
    if (refuse_outcome(request, outcome))
        return;
    if (outcome->sized || outcome->result || outcome->stream)
        serve_outcome(request, outcome, outcome->computed ? AUDIT_COMPUTE : AUDIT_STAT);
    else
        computations_join(request->fs, GOAL_RESULT, request->view, subscriber);
}

static void serve_size(struct view_request *request)
{
    struct fs *fs = request->fs;
    struct node *node = request->node;
    struct pinned *ready = &request->ready;
    if (ready->result)
        error_log_add_notes(fs->error_log, topic_of(&node->is), result_notes(ready->result));
    if (!node_bind(fs->nodes, node, &ready->content))
        node_content(fs->nodes, node, &ready->content);
    request->reply(request->subscriber.waiter.req, node, &ready->content, request->room);
}

static void arrive_with_reads(struct subscriber *subscriber, struct arrival *outcome)
{
    log_and_serve(CONTAINER_OF(subscriber, struct view_request, subscriber), AUDIT_STAT,
                  outcome->reads);
}

/* For a node that has its content. An open file's size is covered by the line of its open. */
static void settle_again(struct fs *fs, fuse_req_t req, struct node *node,
                         const struct content *content, content_reply *reply, size_t room)
{
    if (!audit_is_on(fs->engine->audit) || node_is_open(fs->nodes, node)) {
        reply(req, node, content, room);
        return;
    }
    struct view_request *request = new_request(fs, req, node);
    if (!request)
        return;
    request->reply = reply;
    request->room = room;
    request->ready.content = *content;
    request->subscriber.arrive = arrive_with_reads;
    struct error ignored; /* the view is wanted only for the line */
    fs_find_view(fs, &node->is, &request->view, &ignored);
    struct result *cached = cache_get(fs->cache, &content->identity.key);
    if (cached || !request->view)
        log_and_serve(request, AUDIT_STAT, cached ? result_reads(cached) : NULL);
    else
        computations_join(fs, GOAL_READS, request->view, &request->subscriber);
    result_release(cached);
}

void settle_view(struct fs *fs, fuse_req_t req, struct node *node, content_reply *reply,
                 size_t room)
{
    struct content content;
    if (node_content(fs->nodes, node, &content)) {
        settle_again(fs, req, node, &content, reply, room);
        return;
    }
    struct view_request *request = begin_request(fs, req, node, NULL, arrive_to_settle);
    if (!request)
        return;
    request->reply = reply;
    request->room = room;
    await_view(request, GOAL_KNOWN_SIZE, AUDIT_STAT);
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
        open_result(fs, req, node, ready->result, ready->time_allowed, sized);
        return;
    }
    /* Like a file that has been replaced, it lasts as long as somebody has it open. */
    struct result *old = node_result(fs->nodes, node);
    if (old) {
        open_result(fs, req, node, old, ready->time_allowed, node->is.kind == NODE_VIEW);
        result_release(old);
        return;
    }
    struct error err;
    error_set(&err, ESTALE, "the version behind this descriptor is gone; open the view by name");
    fs_refuse(fs, req, node, &err);
}

static void serve_open(struct view_request *request)
{
    struct fs *fs = request->fs;
    struct node *node = request->node;
    const struct pinned *ready = &request->ready;
    fuse_req_t req = request->subscriber.waiter.req;
    pid_t thread = fuse_req_ctx(req)->pid;
    struct error err;
    if (request->stream) {
        node_bind(fs->nodes, node, &ready->content);
        open_stream(fs, req, node, request->stream);
        request->stream = NULL;
    } else if (thread == 0 || request->is_second_round ||
               (node->is.kind == NODE_VIEW && node_bind(fs->nodes, node, &ready->content))) {
        open_in_place(fs, req, node, ready);
    } else if (pins_add(fs, thread, node, ready, &err)) {
        fs_refuse(fs, req, node, &err);
    } else {
        reply_error(req, ESTALE);
    }
}

static void serve(struct audit_waiter *waiter, const struct error *failure)
{
    struct view_request *request = CONTAINER_OF(waiter, struct view_request, logged);
    struct fs *fs = request->fs;
    if (failure) {
        engine_log(fs->engine, "a read is refused", failure->message);
        refuse(request, failure);
    } else {
        (request->reply ? serve_size : serve_open)(request);
        free_request(request);
    }
    fs_end_task(fs);
}

/* Says whether the name has come to mean another view. The request then waits for that. */
static bool start_over(struct view_request *request)
{
    struct view *view;
    struct error err;
    if (fs_find_view(request->fs, &request->node->is, &view, &err)) {
        refuse(request, &err);
        return true;
    }
    bool differs = !digest_equal(&view_identity(view)->key, &view_identity(request->view)->key);
    view_release(request->view);
    request->view = view;
    request->ready.is_borrowed = false;
    if (differs)
        await_view(request, GOAL_RESULT, AUDIT_OPEN);
    return differs;
}

static void arrive_to_open(struct subscriber *subscriber, struct arrival *outcome)
{
    struct view_request *request = CONTAINER_OF(subscriber, struct view_request, subscriber);
    if ((outcome->err.code && request->ready.is_borrowed && start_over(request)) ||
        refuse_outcome(request, outcome))
        return;
    request->stream = outcome->stream;
    outcome->stream = NULL;
    serve_outcome(request, outcome, AUDIT_OPEN);
}

/* For a result that was made from a borrowed view, and is asked for through a descriptor. */
static void open_if_current(struct fs *fs, fuse_req_t req, struct node *node,
                            const struct pinned *pinned)
{
    struct view_request *request = begin_request(fs, req, node, NULL, arrive_to_open);
    if (!request)
        return;
    request->is_second_round = true;
    if (digest_equal(&view_identity(request->view)->key, &pinned->content.identity.key)) {
        open_in_place(fs, req, node, pinned);
        free_request(request);
    } else {
        await_view(request, GOAL_RESULT, AUDIT_OPEN);
    }
}

void open_view(struct fs *fs, fuse_req_t req, struct node *node)
{
    pid_t thread = fuse_req_ctx(req)->pid;
    struct pinned pinned;
    if (pins_take(fs, thread, &node->is, &pinned)) {
        if (pinned.is_borrowed && node->is.kind == NODE_PLACEHOLDER)
            open_if_current(fs, req, node, &pinned);
        else
            open_in_place(fs, req, node, &pinned);
        result_release(pinned.result);
        return;
    }
    struct view_request *request =
        begin_request(fs, req, node, pins_borrow_view(fs, thread, node), arrive_to_open);
    if (request)
        await_view(request, GOAL_RESULT, AUDIT_OPEN);
}
