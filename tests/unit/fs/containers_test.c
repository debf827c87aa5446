/* The mount's hash table and timers, against plain arrays. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "base/util.h"
#include "fs/multimap.h"
#include "fs/timers.h"

enum { ITEMS = 500, STEPS = 20000, KEYS = 40 };

TestSuite(fs_containers, .timeout = 120);

struct item {
    struct multimap_link link;
    unsigned added; /* at which step; 0 if it is out */
};

Test(fs_containers, a_key_gives_all_its_links_in_order)
{
    static struct item items[ITEMS];
    struct multimap map = {0};
    size_t counts[KEYS] = {0};
    unsigned seed = 1, wrong = 0;
    for (unsigned step = 1; step <= STEPS; step++) {
        const size_t number = (size_t)rand_r(&seed) % ITEMS, key = number % KEYS;
        struct item *item = &items[number];
        if (item->added)
            multimap_remove(&map, &item->link);
        else
            multimap_add(&map, &item->link, key);
        item->added = item->added ? 0 : step;
        counts[key] = item->added ? counts[key] + 1 : counts[key] - 1;
        size_t count = 0;
        unsigned last = 0;
        MULTIMAP_EACH (link, &map, key) {
            const struct item *at = CONTAINER_OF(link, struct item, link);
            wrong += at->added <= last || (size_t)(at - items) % KEYS != key;
            last = at->added;
            count++;
        }
        wrong += count != counts[key];
    }
    cr_expect_eq(wrong, 0);
    cr_expect_geq((size_t)1 << map.bits, map.count);
    multimap_free(&map);
}

Test(fs_containers, the_earliest_timer_is_first)
{
    static struct timer items[ITEMS];
    static int64_t due[ITEMS]; /* 0 if it is not set */
    struct timers timers = {0};
    unsigned seed = 1, wrong = 0;
    for (unsigned step = 1; step <= STEPS; step++) {
        const size_t number = step % 3 || !timers.earliest ? (size_t)rand_r(&seed) % ITEMS
                                                           : (size_t)(timers.earliest - items);
        due[number] = rand_r(&seed) % 4 ? step + (unsigned)rand_r(&seed) % 1000 : 0;
        if (due[number])
            timer_set(&timers, &items[number], due[number]);
        else
            timer_unset(&timers, &items[number]);
        int64_t least = 0;
        for (size_t i = 0; i < ITEMS; i++)
            least = due[i] && (!least || due[i] < least) ? due[i] : least;
        wrong += least != (timers.earliest ? due[timers.earliest - items] : 0);
    }
    cr_expect_eq(wrong, 0);
}
