/* Keeps a follower's tails in step with DATA, and queues those that may have more. A whole survey
 * walks the folder; between those, only the paths that the watcher reports are looked at. */
#pragma once

#include "engine/tails.h"

/* All zeros but `tails` is one that has seen nothing yet. */
struct tail_survey {
    struct tails *tails;
    bool must_be_whole; /* the next one */
    /* The rest is what has been found since the last whole one began. */
    struct arena arena; /* freeing it removes the folders' watches */
    const char **links; /* the paths that symbolic links would be served at */
    size_t link_count;
    size_t changes, most_changes; /* after which the next is whole */
    struct digest policy;         /* that it was made under */
    uint64_t top_inode;           /* of the folder that is followed */
};

/* After either, any change rings the bell. */
int tail_survey_all(struct tail_survey *survey, struct error *err);
int tail_survey_changes(struct tail_survey *survey, struct error *err);
void tail_survey_close(struct tail_survey *survey);
