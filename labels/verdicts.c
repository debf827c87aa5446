#include "labels/verdicts.h"

#include "base/word.h"
#include "labels/label.h"

/* The length with the first and last eight bytes is the whole of a short label. */
struct recent {
    uint64_t head, tail;
    const char *text;
    uint32_t len;
    uint8_t shows;
};

void labels_judge_column(const struct cell *labels, const uint32_t *rows, uint32_t count,
                         const struct auths *auths, uint8_t *shows)
{
    struct recent recent[256];
    for (size_t i = 0; i < 256; i++)
        recent[i] = (struct recent){.shows = 1}; /* the empty label */
    for (uint32_t i = 0; i < count; i++) {
        struct cell label = labels[rows[i]];
        uint64_t head = word_prefix(label.text, label.len);
        uint64_t tail = word_at(label.text + (label.len > 8 ? label.len - 8 : 0));
        tail &= -(uint64_t)(label.len > 8);
        struct recent *seen = &recent[(head + tail * 31 + label.len) * 0x9E3779B97F4A7C15U >> 56];
        if (((seen->head ^ head) | (seen->tail ^ tail) | (seen->len ^ label.len)) ||
            (label.len > 16 && memcmp(seen->text, label.text, label.len) != 0))
            *seen = (struct recent){head, tail, label.text, label.len,
                                    label_judge(cell_text(label), auths) == LABEL_SHOWS};
        shows[rows[i]] = seen->shows;
    }
}
