/* A sequential source: unpacked, converted by iconv, and kept from a little before the latest read
 * on. */
#pragma once

#include "formats/input.h"

/* `encoding` is NULL for no conversion. `*decoder` is to be closed even after a failure. */
int decoder_open(enum packing packing, const char *encoding, uint64_t memory,
                 struct decoder **decoder, struct error *err);
/* Likewise for the text that a converter makes of `file`. */
int decoder_open_converter(const struct coding *coding, const struct input *file,
                           struct decoder **decoder, struct error *err);
void decoder_close(struct decoder *decoder);
/* Closes what converters keep open between reads, and sets how many bytes that may take. */
void decoder_forget(uint64_t room);
/* As input_read(). */
int decoder_read(struct decoder *decoder, const struct input *input, uint64_t offset, size_t len,
                 char *bytes, size_t *got, struct error *err);
