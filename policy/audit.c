/* The queue of lines, and the thread that empties it. */
#include "policy/audit.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/thread.h"
#include "base/util.h"
#include "policy/audit_file.h"
#include "policy/site_state.h"

/* Lines that nobody waits for get only a part of the room, so refusals cannot crowd out reads.
 * What a view reads is shared, and takes none. */
enum { MAX_QUEUED_BYTES = 2 << 20, MAX_UNAWAITED_BYTES = 1 << 20 };

struct pending_line {
    struct audit_draft draft;
    struct policy *policy; /* names the file */
    struct audit_waiter *waiter;
    STAILQ_ENTRY(pending_line) link;
};

struct audit {
    struct site *site;
    struct audit_file file; /* the writer's alone */
    atomic_ullong lost;

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t wake;
    STAILQ_HEAD(, pending_line) queue;
    size_t queued_bytes;
    pthread_t writer;
    bool has_writer, closing;
};

static size_t weight_of(const struct pending_line *entry)
{
    return sizeof *entry + entry->draft.fields.capacity;
}

static void tell(struct audit *audit, struct audit_waiter *waiter, const struct error *failure)
{
    if (!waiter) {
        audit->lost += failure != NULL;
        return;
    }
    struct error refusal;
    if (failure)
        error_set(&refusal, EIO, "the audit log cannot be written: %s", failure->message);
    waiter->done(waiter, failure ? &refusal : NULL);
}

static void finish(struct audit *audit, struct pending_line *entry, const struct error *failure)
{
    tell(audit, entry->waiter, failure);
    buf_free(&entry->draft.fields);
    audit_reads_release(entry->draft.reads);
    policy_release(entry->policy);
    free(entry);
}

/* Takes the leading entries that go to one file, as a list of their drafts. */
static struct pending_line *take_batch(struct audit *audit)
{
    struct pending_line *first = STAILQ_FIRST(&audit->queue), *last = NULL, *entry;
    size_t bytes = 0;
    while (bytes < MAX_QUEUED_BYTES && (entry = STAILQ_FIRST(&audit->queue)) &&
           entry->policy == first->policy) {
        bytes += entry->draft.reads ? entry->draft.reads->fields.len : 0;
        STAILQ_REMOVE_HEAD(&audit->queue, link);
        audit->queued_bytes -= weight_of(entry);
        if (last)
            last->draft.next = &entry->draft;
        last = entry;
    }
    return first;
}

static void write_batch(struct audit *audit, struct pending_line *first)
{
    struct error err;
    uint64_t lost = atomic_exchange(&audit->lost, 0);
    int code = audit_file_append(&audit->file, first->policy->audit, &first->draft, lost, &err);
    if (code)
        audit->lost += lost;
    for (struct audit_draft *draft = &first->draft, *next; draft; draft = next) {
        next = draft->next;
        finish(audit, CONTAINER_OF(draft, struct pending_line, draft), code ? &err : NULL);
    }
}

static void *write_all(void *argument)
{
    struct audit *audit = argument;
    pthread_mutex_lock(&audit->lock);
    while (!audit->closing || !STAILQ_EMPTY(&audit->queue)) {
        struct pending_line *batch = take_batch(audit);
        if (!batch) {
            pthread_cond_wait(&audit->wake, &audit->lock);
            continue;
        }
        pthread_mutex_unlock(&audit->lock);
        write_batch(audit, batch);
        pthread_mutex_lock(&audit->lock);
    }
    pthread_mutex_unlock(&audit->lock);
    return NULL;
}

static int enqueue(struct audit *audit, struct pending_line *entry, struct error *err)
{
    pthread_mutex_lock(&audit->lock);
    /* It takes no signals, so a limit on the size of files is only an error. */
    int code = audit->has_writer ? 0 : thread_start(&audit->writer, write_all, audit, err);
    audit->has_writer = code == 0;
    if (!code && audit->queued_bytes >= (entry->waiter ? MAX_QUEUED_BYTES : MAX_UNAWAITED_BYTES))
        code = fail(err, EIO, "too many lines are waiting");
    if (!code) {
        STAILQ_INSERT_TAIL(&audit->queue, entry, link);
        audit->queued_bytes += weight_of(entry);
        pthread_cond_signal(&audit->wake);
    }
    pthread_mutex_unlock(&audit->lock);
    return code;
}

static void add_under(struct audit *audit, struct policy *policy, const struct audit_record *record,
                      struct audit_waiter *waiter)
{
    if (!policy->audit) {
        tell(audit, waiter, NULL);
        return;
    }
    struct pending_line *entry = malloc(sizeof *entry);
    if (!entry) {
        audit_lose(audit, waiter);
        return;
    }
    *entry = (struct pending_line){.draft.reads = audit_reads_hold(record->reads),
                                   .policy = policy_hold(policy),
                                   .waiter = waiter};
    audit_line_describe(record, &entry->draft.fields);
    struct error err;
    if (buf_check(&entry->draft.fields, &err) || enqueue(audit, entry, &err))
        finish(audit, entry, &err);
}

int audit_open(struct site *site, struct audit **audit, struct error *err)
{
    struct audit *made = malloc(sizeof *made);
    if (!made)
        return fail_memory(err);
    *made = (struct audit){.site = site,
                           .file = {.fd = -1},
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .wake = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&made->queue);
    *audit = made;
    return 0;
}

void audit_close(struct audit *audit)
{
    if (!audit)
        return;
    pthread_mutex_lock(&audit->lock);
    audit->closing = true;
    pthread_cond_signal(&audit->wake);
    pthread_mutex_unlock(&audit->lock);
    if (audit->has_writer)
        pthread_join(audit->writer, NULL);
    audit_file_close(&audit->file);
    free(audit);
}

bool audit_is_on(struct audit *audit)
{
    struct policy *policy = site_policy(audit->site);
    bool is_on = policy->audit != NULL;
    policy_release(policy);
    return is_on;
}

void audit_add(struct audit *audit, const struct audit_record *record, struct audit_waiter *waiter)
{
    struct policy *policy = site_policy(audit->site);
    add_under(audit, policy, record, waiter);
    policy_release(policy);
}

void audit_lose(struct audit *audit, struct audit_waiter *waiter)
{
    struct error err;
    (void)fail_memory(&err);
    tell(audit, waiter, &err);
}

struct policy *audit_before_reload(struct audit *audit)
{
    return site_policy(audit->site);
}

void audit_after_reload(struct audit *audit, struct policy *before, uid_t uid, int code)
{
    struct audit_record record = {.event = AUDIT_RELOAD, .uid = uid, .code = code};
    struct policy *after = site_policy(audit->site);
    if (before->audit && (!after->audit || strcmp(before->audit, after->audit) != 0))
        add_under(audit, before, &record, NULL);
    add_under(audit, after, &record, NULL);
    policy_release(after);
    policy_release(before);
}
