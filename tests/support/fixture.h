/* A site in a temporary folder, with an engine in this process. Each test has one of its own:
 *
 *     TestSuite(mine, .init = fixture_setup, .fini = fixture_teardown);
 *
 *     fixture_put("t.csv", "a,b\n1,2\n");
 *     expect_view(4001, "t.csv?cols=b", "b\n2\n");
 *
 * DATA is the working folder. The engine starts when it is first needed, with `fixture.options`. */
#pragma once

#include <criterion/criterion.h>

#include "engine/view.h"

struct fixture {
    struct engine_options options; /* a change holds from the next start */
    struct arena arena;            /* has the answers; a long test may reset it */
};
extern struct fixture fixture;

/* All that a reader gets. The strings are never NULL. */
struct answer {
    int code;
    const char *message;
    const char *bytes; /* after an error in a stream, those that came before it */
    size_t size;
    const char *notes;
    struct view_identity identity;
    uint64_t scanned, column_bytes, blocks_read, blocks_skipped; /* what it cost */
};

void fixture_setup(void);
void fixture_teardown(void);

/* These make the folders above the file too. */
void fixture_put(const char *path, const char *content);
void fixture_append(const char *path, const char *content);
void fixture_put_bytes(const char *path, struct text content);
void fixture_put_gzip(const char *path, const char *content);
/* A table `key,n,note`, whose keys are in no order and whose `n` counts from 0. Gives its size. */
size_t fixture_put_rows(const char *path, unsigned rows);
/* Saves a view as a file, and gives its bytes. */
struct text fixture_save(uid_t uid, const char *view, const char *path);
/* Writes the policy, and stops the engine so that the next one loads it. */
void fixture_policy(const char *yaml);
/* As fixture_policy(), but a running engine reloads it. */
void fixture_reload(const char *yaml);

struct engine *fixture_engine(void);
/* As `cridfs index`, for one table. */
void fixture_index(const char *path);
/* The index stays, as it does after an unmount. */
void fixture_stop(void);

/* `path` is a view's name, after its folders if any. */
struct answer fixture_read(uid_t uid, const char *path);
struct answer fixture_stream(uid_t uid, const char *path);
/* The names in a folder, with a space after each. */
const char *fixture_list(uid_t uid, const char *folder);
/* The size, if it can be had without computing the view; else -1. */
int64_t fixture_known_size(uid_t uid, const char *path);
/* For a test that keeps a view open while something else happens. The caller releases it. */
struct result *fixture_open(uid_t uid, const char *path);
struct answer fixture_read_range(struct result *result, uint64_t offset, size_t len);

#define fixture_text(...) arena_printf(&fixture.arena, __VA_ARGS__)

/* Fails the test, showing the first line that differs. */
void expect_bytes(const char *got, const char *wanted, const char *context);
/* These two read the view both whole and as a stream, and give the first answer. */
struct answer expect_view(uid_t uid, const char *path, const char *bytes);
struct answer expect_error(uid_t uid, const char *path, int code, const char *mention);

/* A view that follows. It reads only when its bell has rung, so a lost ring loses rows. Teardown
 * closes those that are open. */
struct following;
struct following *fixture_follow(uid_t uid, const char *path);
/* Rings every bell, and gives what has come since the last call. The code is EAGAIN while the view
 * goes on, and 0 once it has ended. */
struct answer fixture_sweep(struct following *following);
/* Rings nothing, and waits for the kernel to. Ends when `len` bytes have come, or the view ends. */
struct answer fixture_await(struct following *following, size_t len);
/* One call of stream_read(), for a reader that is slow. */
struct answer fixture_sip(struct following *following);
void fixture_unfollow(struct following *following);
/* A sweep gives just these bytes, and the view goes on. */
struct answer expect_more(struct following *following, const char *bytes);
/* A sweep gives these bytes, and then the view ends in this way. */
void expect_last(struct following *following, const char *bytes, int code, const char *mention);
