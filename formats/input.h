/* A source file's bytes, unpacked, in an encoding where ASCII stands for itself. They are read with
 * pread: a mapped file that is cut would kill us.
 *
 * A file that is compressed, converted or in a wide encoding is sequential: one thread reads it at
 * a time, and going back before the latest read starts it again. An encoding of single bytes is
 * left as it is, so that its blocks can be read in any order, and is turned into UTF-8 a block at a
 * time. */
#pragma once

#include "base/arena.h"
#include "base/metrics.h"
#include "base/text.h"
#include "formats/spec.h"
#include "formats/stamp.h"

/* Stored in the index as it stands, so it is zeroed before it is filled. */
struct coding {
    uint8_t packing;
    bool is_guess;               /* neither the policy nor a byte order mark gave the encoding */
    char encoding[38];           /* iconv's name for it; "" is UTF-8 */
    uint8_t format;              /* an enum source_format */
    char part[LONGEST_PART + 1]; /* for formats/converter.h */
};

/* Files for what a converter cannot keep in memory. `*file` starts as NULL. */
struct overflow_files {
    int (*append)(void *disk, void **file, const void *bytes, size_t len, struct error *err);
    int (*read)(const void *file, uint64_t offset, void *bytes, size_t len, struct error *err);
    void (*close)(void *file);
};

/* What a converter draws on, beside its few buffers. Any of it may be NULL. */
struct overflow {
    struct budget *memory;
    const struct overflow_files *files;
    void *disk;
};

struct input {
    int fd; /* not owned */
    struct metrics *metrics;
    uint64_t memory; /* the most that unpacking may take */
    uint64_t size;   /* of the file; what lies beyond is not read */
    uint64_t end;    /* unless 0, reads stop at this offset */
    bool may_grow;   /* so an archive or a character that is cut short is no fault */
    bool has_ended;  /* it grows no more, so its last letter waits for no accent */
    struct overflow overflow;
    struct decoder *decoder;
    struct charset *charset;
};

int input_stamp(const struct input *input, struct stamp *stamp, struct error *err);
/* As input_stamp(), but then waits until any further write must give another stamp. */
int input_settled_stamp(const struct input *input, struct stamp *stamp, struct error *err);

/* Reads the first `size` bytes of the file in this way from now on. */
int input_begin(struct input *input, uint64_t size, const struct coding *coding, struct error *err);
void input_end(struct input *input);

static inline bool input_is_sequential(const struct input *input)
{
    return input->decoder != NULL;
}

/* `*got` is less than `len` only at the end. Of a read longer than INPUT_KEPT_BYTES, a sequential
 * input keeps only the tail, so that an idle reader holds no long row. */
enum { INPUT_KEPT_BYTES = 2 << 20 };
int input_read(const struct input *input, uint64_t offset, size_t len, char *bytes, size_t *got,
               struct error *err);
/* The last `len` bytes, but none before `least`, with PADDING; `*offset` is where they start. A
 * sequential input is read on from `hint`, and goes back INPUT_TAIL_BYTES at no cost. */
enum { INPUT_TAIL_BYTES = 32 << 10 };
int input_read_tail(const struct input *input, uint64_t hint, uint64_t least, size_t len,
                    struct arena *arena, uint64_t *offset, struct text *tail, struct error *err);
/* Makes bytes that were read UTF-8, with PADDING. Most often that leaves them as they are. EIO for
 * a byte that the encoding does not have; `text` then ends before it. */
int input_to_utf8(const struct input *input, struct arena *arena, struct text *text,
                  struct error *err);
/* All of a range of the file itself, or SOURCE_CHANGED. */
int input_read_file(const struct input *input, uint64_t offset, size_t len, char *bytes,
                    struct error *err);
