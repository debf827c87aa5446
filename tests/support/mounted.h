/* A fixture for real mounts: a data folder, a daemon over it, and readers with uids of their own.
 * It needs root, and runs the program that the environment variable CRIDFS names. A test has one
 * site, which mounted_clean_up() removes. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Ends the process with status 1 if the condition fails. For a reader's process, where Criterion's
 * assertions do not work. */
#define READER_CHECK(condition) reader_check(condition, #condition, __FILE__, __LINE__)
void reader_check(bool holds, const char *condition, const char *file, int line);

/* Asserts that the condition comes true within a generous time. */
#define AWAIT(condition)                                                                           \
    for (int tries_ = 0; !(condition); tries_++)                                                   \
    mounted_pause(tries_, #condition)
void mounted_pause(int tries, const char *condition);

void mounted_prepare(void);
void mounted_clean_up(void);

/* Strings last until the clean-up. A path is under the site's home, which has `data` and `mnt`. */
const char *mounted_path(const char *format, ...) PRINTF_LIKE(1);
const char *mounted_text(const char *format, ...) PRINTF_LIKE(1);
/* Writes a file of the data folder, with fopen()'s `mode`. */
void mounted_put(const char *name, const char *mode, const char *text);
/* `header`, and then `count` rows, each formatted from its number, which counts from 1. */
const char *mounted_table(const char *header, const char *row_format, int count);

/* Starts `cridfs mount -f`, and waits for it. `memory` is for --memory, or NULL. */
pid_t mounted_start(const char *memory);
/* The same, with options that end in NULL. */
pid_t mounted_start_with(const char *option, ...) __attribute__((sentinel));
/* Waits for the daemon to end, and returns its wait status. */
int mounted_wait(void);
/* Unmounts, and asserts that the daemon ends with status 0. */
void mounted_stop(void);
bool mounted_is_up(void);

struct command_outcome {
    int status;
    const char *output; /* standard output and error */
};
/* Runs the program with words that end in NULL. */
struct command_outcome mounted_command(const char *first, ...) __attribute__((sentinel));
/* Starts it, with its name as the first word. `output` is a pipe of standard output and error. */
pid_t mounted_launch(const char **words, int *output);

/* Runs `work` in a process of that uid. */
pid_t mounted_spawn(uid_t uid, void (*work)(const void *), const void *argument);
/* Waits for it, and says whether it passed its checks. */
bool mounted_join(pid_t reader);

/* These act as `uid`. Names are relative to the mount. */
int mounted_open(uid_t uid, const char *name, int flags);
/* The errno of `stat`, or 0. */
int mounted_stat(uid_t uid, const char *name, long long *size);
const char *mounted_read(uid_t uid, const char *name);
/* The message in the last line of the reader's errors. */
const char *mounted_last_error(uid_t uid);
/* Both `stat` and `open` fail in this way. */
void mounted_expect_refusal(uid_t uid, const char *name, int code, const char *mention);
/* The names in a folder, in the order listed, each followed by a space. */
const char *mounted_list(uid_t uid, const char *name);

/* The rest of a file, or NULL if a read fails. */
const char *mounted_drain(int fd);
unsigned long long mounted_metric(const char *name);
