/* What tells one content of a view from another. request_identify() works it out. */
#pragma once

#include "base/digest.h"

struct view_identity {
    struct digest key;         /* equal keys mean equal bytes, whoever the reader is */
    struct digest_hex version; /* the attribute user.cridfs.version */
    int64_t modified;          /* of the newest source, in nanoseconds since 1970 */
    /* 0; but a filter may give other bytes at each run, so in its result this is their checksum. */
    uint64_t edition;
};
