/* Each reader's latest errors and notes, as lines of `TIME VIEW: MESSAGE`. Any thread may use it.
 * A line that there is no memory for is lost. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/text.h"

struct journal;

/* Whose line it is, and about which view. */
struct topic {
    uid_t uid;
    const char *folder;
    const char *name;
};

/* Past `max_bytes`, the lines of the reader who has been quiet for longest are dropped. */
int journal_open(size_t max_bytes, struct journal **journal, struct error *err);
void journal_close(struct journal *journal);

void journal_add(struct journal *journal, struct topic topic, const char *message);
/* As journal_add(), but an earlier line that says the same is removed. */
void journal_restate(struct journal *journal, struct topic topic, const char *message);
/* An entry for each line of `notes`. */
void journal_add_notes(struct journal *journal, struct topic topic, const char *notes);
void journal_read(struct journal *journal, uid_t uid, struct buf *lines);
