/* The ways in which a Parquet page is compressed. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* EIO unless the bytes unpack to just `size`. */
int codec_unpack(uint32_t codec, struct text packed, char *out, size_t size, struct error *err);
