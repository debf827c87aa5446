#include "formats/input.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/util.h"
#include "formats/charset.h"
#include "formats/decoder.h"

int input_stamp(const struct input *input, struct stamp *stamp, struct error *err)
{
    struct stat status;
    if (stamp_stat(input->fd, &status) != 0)
        return fail_system(err, "cannot examine the source");
    *stamp = stamp_of(&status);
    return 0;
}

int input_settled_stamp(const struct input *input, struct stamp *stamp, struct error *err)
{
    int rc = input_stamp(input, stamp, err);
    if (!rc)
        stamp_settle(input->fd, stamp);
    return rc;
}

int input_read_file(const struct input *input, uint64_t offset, size_t len, char *bytes,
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

int input_begin(struct input *input, uint64_t size, const struct coding *coding, struct error *err)
{
    input_end(input);
    input->size = size;
    int rc = *coding->encoding ? charset_open(coding, &input->charset, err) : 0;
    bool is_wide = *coding->encoding && !input->charset;
    if (!rc && (coding->packing || is_wide))
        rc = decoder_open(coding->packing, is_wide ? coding->encoding : NULL, input->memory,
                          &input->decoder, err);
    return rc;
}

void input_end(struct input *input)
{
    decoder_close(input->decoder);
    free(input->charset);
    input->decoder = NULL;
    input->charset = NULL;
}

int input_read(const struct input *input, uint64_t offset, size_t len, char *bytes, size_t *got,
               struct error *err)
{
    if (input->end)
        len = MIN(len, input->end - MIN(offset, input->end));
    if (input->decoder)
        return decoder_read(input->decoder, input, offset, len, bytes, got, err);
    *got = offset < input->size ? MIN(len, input->size - offset) : 0;
    return input_read_file(input, offset, *got, bytes, err);
}

int input_read_tail(const struct input *input, uint64_t hint, uint64_t least, size_t len,
                    struct arena *arena, uint64_t *offset, struct text *tail, struct error *err)
{
    char *bytes = arena_alloc(arena, len);
    uint64_t end = input->decoder ? hint : input->size;
    int rc = bytes ? 0 : fail_memory(err);
    for (size_t got = len; !rc && input->decoder && got == len; end += got)
        rc = input_read(input, end, len, bytes, &got, err);
    *offset = MAX(least, end - MIN(end, len));
    *tail = (struct text){bytes, 0};
    return rc ? rc : input_read(input, *offset, len, bytes, &tail->len, err);
}

int input_to_utf8(const struct input *input, struct arena *arena, struct text *text,
                  struct error *err)
{
    return input->charset ? charset_to_utf8(input->charset, arena, text, err) : 0;
}
