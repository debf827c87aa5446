/* Finding a file's packing and encoding, and checking that its text bears them out. */
#pragma once

#include "base/buf.h"
#include "formats/input.h"
#include "formats/spec.h"

/* From the file's name and first bytes. Where nothing says, it guesses UTF-8. It leaves the input
 * begun with that coding. EIO for a binary file. */
int coding_detect(struct input *input, uint64_t size, const char *file,
                  const struct read_settings *read, struct coding *coding, struct error *err);
/* The next guess, for a file that has proved not to be UTF-8. */
void coding_guess_again(struct coding *coding);
void coding_describe(const struct coding *coding, struct buf *words);

enum { WRONG_GUESS = EILSEQ };

/* For bytes from input_read(): EIO if they are not text of that coding, with `*line` set to the
 * line within them; or WRONG_GUESS. Sets `*has_utf8` if they show signs of being UTF-8. */
int coding_check(const struct coding *coding, const struct input *input, struct text bytes,
                 bool *has_utf8, uint32_t *line, struct error *err);
