/* One thread starts and closes the spares, a step at a time. It looks them over each second, for
 * those that have ended and for programs that have changed. */
#include "programs/warm.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"
#include "base/util.h"
#include "policy/policy.h"

/* After so many in a row have ended with no input, only a read earns the filter another try. */
enum { MOST_DEATHS = 3 };

struct spare {
    struct launch launch;
    struct digest key;
};

/* One filter's spares, oldest first, and what the next is started with. */
struct stock {
    struct spare spares[MOST_WARM];
    unsigned count, deaths;
    struct arena arena;
    const char *const *environment;
    bool is_endless;
    struct digest key;
};

struct warmer {
    struct engine *engine;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* guards all below; taken before the keeper's */
    pthread_cond_t news;
    bool has_news, is_closing;
    struct reader *stranger; /* holds the policy; only the thread changes it, and `stocks` */
    struct stock *stocks;    /* by filter */
};

static const char *const NO_ARGUMENTS[] = {NULL};

static struct digest key_of(const struct filter *filter, const char *const *environment,
                            bool is_endless)
{
    struct digester digester;
    struct stamp stamp;
    stamp_at(filter->run[0], &stamp);
    digest_begin(&digester);
    digest_add(&digester, &stamp, sizeof stamp);
    digest_add_number(&digester, is_endless);
    for (; *environment; environment++)
        digest_add_string(&digester, *environment);
    return digest_end(&digester);
}

static struct launch remove_spare(struct stock *stock, unsigned number)
{
    const struct launch launch = stock->spares[number].launch;
    memmove(&stock->spares[number], &stock->spares[number + 1],
            (--stock->count - number) * sizeof *stock->spares);
    return launch;
}

static void count_death(struct warmer *warmer, const struct filter *filter, struct stock *stock)
{
    if (++stock->deaths == MOST_DEATHS)
        engine_log(warmer->engine, filter->name,
                   "it keeps ending before it has any input, so it is not kept warm");
}

/* Each of these two is called with the lock held, lets go of it meanwhile, and says whether it had
 * anything to do. */
static bool close_one(struct warmer *warmer, const struct filter *filter, struct stock *stock)
{
    for (unsigned i = 0; i < stock->count; i++) {
        const bool is_current = digest_equal(&stock->spares[i].key, &stock->key);
        if (is_current && !launch_has_ended(&stock->spares[i].launch))
            continue;
        if (is_current)
            count_death(warmer, filter, stock);
        struct launch launch = remove_spare(stock, i);
        pthread_mutex_unlock(&warmer->lock);
        launch_close(&launch);
        pthread_mutex_lock(&warmer->lock);
        return true;
    }
    return false;
}

static bool start_one(struct warmer *warmer, const struct filter *filter, struct stock *stock)
{
    if (stock->deaths >= MOST_DEATHS || stock->count >= (stock->deaths ? 1 : filter->warm))
        return false;
    struct arena arena = {0};
    struct spare spare = {.key = stock->key};
    const struct sandbox_setup setup = {filter, arena_strings(&arena, stock->environment),
                                        warmer->stranger->policy, .is_endless = stock->is_endless,
                                        .user = SANDBOX_SPARE};
    pthread_mutex_unlock(&warmer->lock);
    struct error ignored; /* a read meets the same fault, and tells of it */
    const bool has_started =
        setup.environment && launch_start(warmer->engine, setup, &spare.launch, &ignored) == 0;
    arena_free(&arena);
    pthread_mutex_lock(&warmer->lock);
    if (has_started)
        stock->spares[stock->count++] = spare;
    else
        count_death(warmer, filter, stock);
    return true;
}

static bool tend(struct warmer *warmer, const struct filter *filter, struct stock *stock)
{
    const struct digest key = key_of(filter, stock->environment, stock->is_endless);
    if (!digest_equal(&key, &stock->key))
        stock->deaths = 0;
    stock->key = key;
    return close_one(warmer, filter, stock) || start_one(warmer, filter, stock);
}

/* Takes the reader and its stocks, either of which may be NULL, and closes the old ones. */
static void replace_stocks(struct warmer *warmer, struct reader *stranger, struct stock *stocks)
{
    pthread_mutex_lock(&warmer->lock);
    struct reader *old = warmer->stranger;
    struct stock *old_stocks = warmer->stocks;
    warmer->stranger = stranger;
    warmer->stocks = stocks;
    pthread_mutex_unlock(&warmer->lock);
    for (size_t i = 0; old_stocks && i < old->policy->filters.count; i++) {
        while (old_stocks[i].count)
            launch_close(&old_stocks[i].spares[--old_stocks[i].count].launch);
        arena_free(&old_stocks[i].arena);
    }
    free(old_stocks);
    reader_release(old);
}

/* Where memory is out, nothing is warm until the next reload. */
static void follow_policy(struct warmer *warmer)
{
    struct reader *stranger;
    struct error ignored;
    if (site_stranger(warmer->engine->site, SANDBOX_SPARE, &stranger, &ignored))
        return;
    if (warmer->stranger && warmer->stranger->policy == stranger->policy) {
        reader_release(stranger);
        return;
    }
    const struct filters *filters = &stranger->policy->filters;
    struct stock *stocks = filters->warm ? calloc(filters->count, sizeof *stocks) : NULL;
    for (size_t i = 0; stocks && i < filters->count; i++)
        stocks[i].environment = NO_ARGUMENTS;
    replace_stocks(warmer, stranger, stocks);
}

static void *keep_warm(void *argument)
{
    struct warmer *warmer = argument;
    for (bool is_closing = false; !is_closing;) {
        follow_policy(warmer);
        pthread_mutex_lock(&warmer->lock);
        const struct filters *filters = warmer->stocks ? &warmer->stranger->policy->filters : NULL;
        for (size_t i = 0; filters && i < filters->count; i++)
            if (filters->items[i].warm && tend(warmer, &filters->items[i], &warmer->stocks[i]))
                warmer->has_news = true;
        const struct timespec until = timespec_of(clock_now() + (filters ? 1 : 3600) * SECOND);
        if (!warmer->has_news)
            pthread_cond_clockwait(&warmer->news, &warmer->lock, CLOCK_MONOTONIC, &until);
        warmer->has_news = false;
        is_closing = warmer->is_closing;
        pthread_mutex_unlock(&warmer->lock);
    }
    replace_stocks(warmer, NULL, NULL);
    return NULL;
}

int warmer_open(struct engine *engine, struct warmer **warmer, struct error *err)
{
    if (!(*warmer = malloc(sizeof **warmer)))
        return fail_memory(err);
    **warmer = (struct warmer){engine, .lock = PTHREAD_MUTEX_INITIALIZER,
                               .news = PTHREAD_COND_INITIALIZER};
    return 0;
}

int warmer_start(struct warmer *warmer, struct error *err)
{
    int code = thread_start(&warmer->thread, keep_warm, warmer, err);
    warmer->has_thread = !code;
    return code;
}

static void tell(struct warmer *warmer, bool is_closing)
{
    pthread_mutex_lock(&warmer->lock);
    warmer->has_news = true;
    warmer->is_closing |= is_closing;
    pthread_cond_signal(&warmer->news);
    pthread_mutex_unlock(&warmer->lock);
}

void warmer_wake(struct warmer *warmer)
{
    tell(warmer, false);
}

void warmer_close(struct warmer *warmer)
{
    if (warmer && warmer->has_thread) {
        tell(warmer, true);
        pthread_join(warmer->thread, NULL);
    }
    free(warmer);
}

static void choose_setup(struct stock *stock, const struct sandbox_setup *setup,
                         const struct digest *key)
{
    arena_free(&stock->arena);
    stock->arena = (struct arena){0};
    const char *const *environment = arena_strings(&stock->arena, setup->environment);
    stock->environment = environment ? environment : NO_ARGUMENTS;
    stock->is_endless = setup->is_endless;
    stock->key = *key;
}

static bool take(struct stock *stock, const struct sandbox_setup *setup, const struct digest *key,
                 struct launch *launch)
{
    if (!digest_equal(key, &stock->key))
        choose_setup(stock, setup, key);
    stock->deaths = MIN(stock->deaths, MOST_DEATHS - 1);
    for (unsigned i = 0; i < stock->count; i++) {
        const struct spare *spare = &stock->spares[i];
        if (digest_equal(&spare->key, key) && !launch_has_ended(&spare->launch) &&
            sandbox_assign(spare->launch.sandbox, setup->user)) {
            *launch = remove_spare(stock, i);
            stock->deaths = 0;
            return true;
        }
    }
    return false;
}

bool warmer_take(struct warmer *warmer, const struct sandbox_setup *setup, struct launch *launch)
{
    if (!setup->filter->warm)
        return false;
    const struct digest key = key_of(setup->filter, setup->environment, setup->is_endless);
    pthread_mutex_lock(&warmer->lock);
    const bool is_taken =
        warmer->stocks && warmer->stranger->policy == setup->policy &&
        take(&warmer->stocks[setup->filter - setup->policy->filters.items], setup, &key, launch);
    pthread_mutex_unlock(&warmer->lock);
    warmer_wake(warmer);
    return is_taken;
}
