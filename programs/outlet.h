/* Bytes that are made as they are asked for. */
#pragma once

#include "base/buf.h"
#include "base/pool.h"

struct outlet {
    /* As stream_read(). */
    int (*read)(struct outlet *outlet, struct job *job, struct buf *bytes, struct error *err);
};
