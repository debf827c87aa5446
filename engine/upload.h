/* An upload: a file that is staged in private, checked, passed through its query, and then stored
 * in DATA whole or not at all. One in DEPLOY_FOLDER is a program instead, and may
 * replace another. One thread uses an upload at a time. */
#pragma once

#include "engine/view.h"

struct upload;

/* Whether the reader may store a file of this name now: EACCES or EEXIST if not. Quick. */
int upload_permit(const struct reader *reader, const char *folder, const char *name,
                  struct error *err);

/* Quick. `name` may be a dot name, in a folder where the reader may upload; such an upload can only
 * be prepared under another name. */
int upload_begin(struct engine *engine, struct reader *reader, const char *folder, const char *name,
                 struct upload **upload, struct error *err);
/* Drops all that has not been published. */
void upload_close(struct upload *upload);

/* Past `max_size` these are E2BIG. Any failure is final: such an upload can no longer be prepared.
 */
int upload_write(struct upload *upload, uint64_t offset, const char *bytes, size_t len,
                 struct error *err);
int upload_truncate(struct upload *upload, uint64_t size, struct error *err);
uint64_t upload_size(const struct upload *upload);

/* All the slow work, on what has been written so far, under the policy in force now. It leaves a
 * file on DATA's disk that has no name yet. A later write undoes it. */
int upload_prepare(struct upload *upload, const char *name, struct job *job, struct error *err);
/* The SHA-256 of a program that has been prepared; else NULL. */
const char *upload_program_hash(const struct upload *upload);
/* Gives that file its name, durably. EEXIST if the name has been taken meanwhile. */
int upload_publish(struct upload *upload, struct error *err);

/* The attributes that a filter gave a table or raw object at its upload, as `key=value` with a NUL
 * after each. None unless the view is the plain one, and its reader sees its every cell. */
int view_attributes(struct view *view, struct job *job, struct buf *attributes, struct error *err);
/* False if there are surely none for this view. Quick. */
bool view_may_have_attributes(const struct view *view);
