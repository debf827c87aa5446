/* A session: an engine, mounted. All four calls are made by one thread. */
#pragma once

#include "engine/engine.h"

struct session;

/* Holds signals back for session_wait(). Call it before any thread is started. */
void session_block_signals(void);
/* Returns once `path`, which is absolute, answers. */
int session_open(struct engine *engine, const char *path, struct session **session,
                 struct error *err);
/* Reloads the policy at each SIGHUP. Returns at SIGTERM or SIGINT, or when it is unmounted. */
int session_wait(struct session *session, struct error *err);
/* Cancels what is under way, and unmounts. */
void session_close(struct session *session);
