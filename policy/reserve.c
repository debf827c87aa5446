#include "policy/reserve.h"

#include <math.h>
#include <stdlib.h>

#include "labels/label.h"

enum { MOST_PERCENT = 90 };

static int read_part(const struct yaml_node *node, unsigned *part, struct error *err)
{
    const char *rest = node->text + strspn(node->text, "0123456789.");
    char *end;
    const double percent = strtod(node->text, &end);
    const bool is_share = end == rest && text_equal(text_trim(text_of(rest)), text_of("%")) &&
                          percent >= 1 && percent <= 100;
    *part = is_share ? (unsigned)lround(percent * WHOLE_SHARE / 100) : 0;
    return yaml_require(node, is_share, "a share from 1% to 90%", err);
}

int reservations_read(const struct yaml_node *node, void *target, struct error *err)
{
    struct reservations *all = target;
    int code = yaml_expect(node, YAML_MAP, err);
    if (!code && node->count > MOST_RESERVATIONS)
        return yaml_fail(node, err, "'reserve' has more than %d labels", MOST_RESERVATIONS);
    unsigned total = 0;
    for (; !code && all->count < node->count; total += all->parts[all->count++]) {
        const struct yaml_node *item = &node->items[all->count];
        all->labels[all->count] = item->key;
        code = label_check(text_of(item->key), err) ? yaml_locate(item, err)
                                                    : read_part(item, &all->parts[all->count], err);
    }
    if (!code && total > MOST_PERCENT * WHOLE_SHARE / 100)
        return yaml_fail(node, err, "'reserve' adds up to %g%%, and may have %d%% at most",
                         100.0 * total / WHOLE_SHARE, MOST_PERCENT);
    return code;
}

unsigned reservations_held(const struct reservations *reservations, const struct auths *auths)
{
    unsigned held = 0;
    for (unsigned i = 0; i < reservations->count; i++)
        held |= (unsigned)(label_judge(text_of(reservations->labels[i]), auths) == LABEL_SHOWS)
                << i;
    return held;
}
