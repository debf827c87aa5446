/* A view: a name, as one reader means it. This is the engine's whole face to `fs/` and `cli/`.
 *
 * view_find() is quick and reads no source. What takes a job may take long, and is called while
 * holding a core. */
#pragma once

#include "base/buf.h"
#include "engine/engine.h"
#include "query/listing.h"
#include "query/version.h"

struct plan;
struct view;
struct result;
struct stream;

/* `name` is a table or a query, in `folder` ("" at the top). A folder's own name is ENOENT. */
int view_find(struct engine *engine, struct reader *reader, const char *folder, const char *name,
              struct view **view, struct error *err);
/* A view never changes, and any thread may use it. All that release or close here take NULL. */
struct view *view_hold(struct view *view);
void view_release(struct view *view);

const struct reader *view_reader(const struct view *view);
/* As the sources stood at view_find(). */
const struct view_identity *view_identity(const struct view *view);
/* These two are for engine/ only. The second is as plan_open(), but with the plan that view_find()
 * has made. */
const struct request *view_request(const struct view *view);
int view_plan(const struct view *view, struct bell *bell, struct job *job, struct plan **plan,
              struct error *err);
/* What the audit log is to say that it reads, where no result or stream is at hand. NULL if there
 * is no log, or the view has a fault. The caller releases it. */
struct audit_reads *view_reads(const struct view *view, struct job *job);
/* How long it may take to become ready, in nanoseconds; 0 for any time. The caller sees to that. */
int64_t view_deadline(const struct view *view);
/* How often it is to be computed ahead, in nanoseconds. That is 0 but for a named view with a
 * `period`, and no key that works on its rows. */
int64_t view_period(const struct view *view);
/* Of its table, folder or named view. */
const char *view_path(const struct view *view);
/* Whether it is read through stream_open() and not view_compute(). */
bool view_is_stream(const struct view *view);
/* Whether it is a file that is no table, as it stands. */
bool view_is_raw(const struct view *view);
/* Whether it is a stream that goes on as its sources grow. */
bool view_follows(const struct view *view);
/* The exact size, if the index knows it. Reads no source, but may read the index. */
bool view_known_size(struct view *view, struct job *job, uint64_t *size);

/* Finds every error, and the exact size. If a source has changed since view_find(), the result is
 * of the newer version, and its identity says so. */
int view_compute(struct view *view, struct job *job, struct result **result, struct error *err);

/* A result is held in memory while the engine's budget allows; else it is spilled, or made again
 * piece by piece. Any thread may use it. */
struct result *result_hold(struct result *result);
void result_release(struct result *result);
const struct view_identity *result_identity(const struct result *result);
uint64_t result_size(const struct result *result);
/* Lines for the reader, each ending in LF; often "". */
const char *result_notes(const struct result *result);
/* For the audit log, or NULL if there is none. It lasts as long as the result. */
struct audit_reads *result_reads(const struct result *result);
/* The bytes of memory and of disk that releasing it would free, and whether it keeps files open. */
struct result_cost {
    const struct share *share; /* of the user for whom it was made */
    uint64_t memory, disk;
    bool files;
};
struct result_cost result_cost(const struct result *result);
/* Whether it keeps files open, and a source of it has been deleted or written since. */
bool result_is_outdated(const struct result *result);
/* If the range, which is within the size, is in memory: points at most `max` parts at it, and
 * returns how many. Else 0. Never waits. The parts last as long as the result. */
struct iovec;
size_t result_peek(const struct result *result, uint64_t offset, size_t len, struct iovec *parts,
                   size_t max);
/* Copies any range within the size. EIO if the source has been rewritten under it. */
int result_read(struct result *result, struct job *job, uint64_t offset, size_t len, char *bytes,
                struct error *err);

/* Any view can be streamed. Opening finds the errors of the query. One thread uses a stream at a
 * time, with any job. */
int stream_open(struct view *view, struct job *job, struct stream **stream, struct error *err);
/* Appends the next bytes, up to a few blocks of them; none means the end. An error comes after the
 * bytes that precede it, in a call of its own, and is final; so is a cancelled job. But
 * EAGAIN says only that a view that follows has nothing for now. */
int stream_read(struct stream *stream, struct job *job, struct buf *bytes, struct error *err);
/* After EAGAIN, the bell rings when it is worth reading again, at once if that came about during
 * the read. It rings on any thread, at any time until stream_close() returns, and must not call the
 * stream. */
void stream_listen(struct stream *stream, struct bell *bell);
bool stream_follows(const struct stream *stream);
/* As result_reads(), until the first read. What comes later, the stream logs itself. */
struct audit_reads *stream_reads(const struct stream *stream);
/* Moves the notes that have come up, as lines, to `lines`. */
void stream_take_notes(struct stream *stream, struct buf *lines);
void stream_close(struct stream *stream);
