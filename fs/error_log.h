/* Each reader's latest errors and notes, as lines of `TIME VIEW: MESSAGE`. Any thread may use it.
 * A line that there is no memory for is lost. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/text.h"

struct error_log;

/* Whose line it is, and about which view. */
struct topic {
    uid_t uid;
    const char *folder;
    const char *name;
};

/* Past `max_bytes`, the lines of the reader who has been quiet for longest are dropped. */
int error_log_open(size_t max_bytes, struct error_log **error_log, struct error *err);
void error_log_close(struct error_log *error_log);

void error_log_add(struct error_log *error_log, struct topic topic, const char *message);
/* As error_log_add(), but an earlier line that says the same is removed. */
void error_log_restate(struct error_log *error_log, struct topic topic, const char *message);
/* An entry for each line of `notes`. */
void error_log_add_notes(struct error_log *error_log, struct topic topic, const char *notes);
void error_log_read(struct error_log *error_log, uid_t uid, struct buf *lines);

/* The parts of a line before its message, for those who look for one. */
enum { ERROR_LOG_TIME_BYTES = sizeof "2025-01-31T23:59:59Z" - 1 };
void error_log_spell_time(char stamp[ERROR_LOG_TIME_BYTES + 1]);
void error_log_spell_topic(struct buf *line, const char *folder, const char *name);
