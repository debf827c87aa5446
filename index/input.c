#include "index/input.h"

#include <unistd.h>

int input_stamp(const struct input *input, struct stamp *stamp, struct error *err)
{
    struct stat status;
    if (fstat(input->fd, &status) != 0)
        return fail_system(err, "cannot examine the source");
    *stamp = stamp_of(&status);
    return 0;
}

/* File times come from a coarse clock, so two writes in one tick can share a stamp. A time in the
 * future is another machine's, and is not waited for. */
static void wait_out_tick(int64_t changed)
{
    int64_t tick = changed % SECOND == 0 ? 2 * SECOND : 0;
    for (;;) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME_COARSE, &now);
        int64_t left = changed + tick - nanoseconds_of(now);
        if (left < 0 || left > tick + 20 * MILLISECOND)
            return;
        nanosleep(&(struct timespec){0, MILLISECOND / 2}, NULL);
    }
}

int input_settled_stamp(const struct input *input, struct stamp *stamp, struct error *err)
{
    int rc = input_stamp(input, stamp, err);
    if (rc)
        return rc;
    wait_out_tick(stamp->changed);
    /* A write sets the time first and copies afterwards. This seek waits for one under way. */
    lseek(input->fd, 0, SEEK_DATA);
    return 0;
}

int input_read(const struct input *input, uint64_t offset, size_t len, char *bytes,
               struct error *err)
{
    for (size_t done = 0; done < len;) {
        ssize_t got = pread(input->fd, bytes + done, len - done, (off_t)(offset + done));
        if (got == 0)
            return fail_changed(err);
        if (got < 0 && errno != EINTR) {
            error_set_system(err, "cannot read the source");
            return err->code = SOURCE_UNREADABLE;
        }
        if (got > 0) {
            done += (size_t)got;
            input->metrics->scanned_bytes += (size_t)got;
        }
    }
    return 0;
}
