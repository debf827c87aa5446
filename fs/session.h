/* A session: an engine, mounted. All its calls are made by one thread. */
#pragma once

#include "engine/engine.h"

struct fs;
struct session;

/* Holds signals back for session_wait(). Call it before any thread is started. */
void session_block_signals(void);
/* Returns once `path`, which is absolute, answers. */
int session_open(struct engine *engine, const char *path, struct session **session,
                 struct error *err);
/* Reloads the policy at each SIGHUP. Returns at SIGTERM or SIGINT, or when it is unmounted. */
int session_wait(struct session *session, struct error *err);
struct fs *session_fs(const struct session *session);
/* Cancels what is under way, and unmounts. */
void session_close(struct session *session);
