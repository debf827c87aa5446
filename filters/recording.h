/* Recordings: all the outputs of one run of a process, kept for a few seconds, so that a user who
 * reads several of them pays for one run.
 *
 * Whoever comes first runs the process as usual, and records on the side. Others wait for that, and
 * then replay. A recording is only a cache: one that is cut short, or has no room, is dropped, and
 * those who waited run the process themselves. Any thread may use the list. */
#pragma once

#include "filters/queue.h"

struct recording;

/* They hold `memory` bytes at most, and spill the rest. */
int recordings_open(uint64_t memory, struct recordings **recordings, struct error *err);
void recordings_close(struct recordings *recordings);
/* Drops those that have had their time; or, with `is_all`, every one that is whole. */
void recordings_drop(struct recordings *recordings, bool is_all);

struct recording_setup {
    struct plan *plan;
    struct digest key; /* equal only where every output has the same rows */
    uint32_t outputs;
};

/* Gives a whole recording to replay, or else a new one to fill, or NULL if neither is to be had. It
 * gives up the job's core while another makes headway with the same key. */
int recording_join(const struct recording_setup *setup, struct job *job,
                   struct recording **recording, bool *is_whole, struct error *err);
/* A recording that has not been finished is dropped. Takes NULL. */
void recording_leave(struct recording *recording);

/* For the one who fills it. It calls the first as it starts and stops running the process: nobody
 * waits long for a run that is paused. The second says whether there was room. */
void recording_set_busy(struct recording *recording, bool is_busy);
bool recording_add(struct recording *recording, uint32_t output, const struct record_shape *shape,
                   const struct cell *cells, const label_id *labels, label_id row_label);
void recording_add_notes(struct recording *recording, struct text notes);
void recording_finish(struct recording *recording);

/* Adds an output's next chunk of rows to a queue of the plan's, and with the first the run's notes.
 * `*position` starts at 0. It adds nothing once there are no more. */
int recording_replay(const struct recording *recording, uint32_t output, size_t *position,
                     struct plan *plan, struct queue *queue, struct error *err);
