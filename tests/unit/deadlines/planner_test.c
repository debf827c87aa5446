/* The planner: worked cases, bad input, and a simulator that runs the same workloads. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/util.h"
#include "deadlines/workload.h"

static struct arena arena;
static struct workload workload;
static unsigned seed;

static void teardown(void)
{
    arena_free(&arena);
}

TestSuite(planner, .fini = teardown);

static void plan(const char *text)
{
    struct error err;
    arena_reset(&arena);
    cr_assert_eq(workload_parse(&arena, "p", text_of(text), &workload, &err), 0, "%s", err.message);
    cr_assert_eq(placement_choose(&workload, &arena, &err), 0);
}

static int64_t response(size_t analytic)
{
    return workload.analytics[analytic].response;
}

Test(planner, jitter_delays_lower_priorities)
{
#define CHAIN(first)                                                                               \
    "cores: 2\nanalytics:\n"                                                                       \
    "  a: {period: 10ns, stages: [{cost: 4ns, core: 1" first "}, {cost: 3ns, core: 2}]}\n"         \
    "  b: {period: 50ns, stages: [{cost: 6ns, core: 2}]}\n"
    plan(CHAIN(""));
    cr_assert(response(0) == 7 && response(1) == 9);
    plan(CHAIN(", blocking: 2ns"));
    cr_assert(response(0) == 9 && response(1) == 12);
    plan(CHAIN(", least_cost: 1ns"));
    cr_assert(response(0) == 7 && response(1) == 12);
}

Test(planner, only_parallel_stages_of_one_analytic_interfere)
{
    plan("cores: 1\nanalytics: {a: {period: 1s, stages: "
         "[{cost: 1ns}, {parallel: [[{cost: 10ns}, {cost: 20ns}], {cost: 100ns}]}]}}");
    cr_assert_eq(response(0), 1 + 110 + 120);
}

Test(planner, a_late_analytic_waits_for_its_own_earlier_runs)
{
    plan("cores: 1\nanalytics:\n  a: {period: 70s, stages: [{cost: 26s}]}\n"
         "  b: {period: 100s, deadline: 115s, stages: [{cost: 62s}]}\n");
    cr_assert_eq(response(1), 118 * SECOND); /* the first run takes only 114 */
    cr_assert_eq(analytic_late_stage(&workload.analytics[1]), workload.stages[1]);
}

Test(planner, overload_has_no_bound_and_spreads_through_jitter)
{
    plan("cores: 3\nanalytics:\n"
         "  a: {period: 1ns, stages: [{cost: 15000w, core: 1}, {cost: 15000w, core: 1}]}\n"
         "  b: {period: 1s, stages: [{cost: 1ms, core: 1}, {cost: 1ms, core: 2}]}\n"
         "  c: {period: 15000w, stages: [{cost: 1ns, core: 2}]}\n"
         "  d: {period: 15000w, stages: [{cost: 1ns, core: 3}]}\n");
    cr_assert(response(0) == UNBOUNDED && response(1) == UNBOUNDED && response(2) == UNBOUNDED);
    cr_assert_eq(workload_misses(&workload), 3);
    plan("cores: 1\nanalytics:\n  a: {period: 1ns, stages: [{cost: 1ns}]}\n"
         "  b: {period: 15000w, stages: [{cost: 1ns}]}\n");
    cr_assert(response(0) == 1 && response(1) == UNBOUNDED);
}

Test(planner, the_bound_on_cores_is_strict)
{
    plan("cores: 1\nmax_utilisation: 0.2\nanalytics: {a: {period: 10s, stages: [{cost: 3s}]}}");
    cr_assert_eq(workload_cores_bound(&workload), 3);
}

Test(planner, placement_goes_beyond_worst_fit)
{
    plan("cores: 2\nanalytics:\n  a: {period: 6s, stages: [{cost: 3s}]}\n"
         "  b: {period: 6s, stages: [{cost: 3s}]}\n  c: {period: 6s, stages: [{cost: 2s}]}\n"
         "  d: {period: 6s, stages: [{cost: 2s}]}\n  e: {period: 6s, stages: [{cost: 2s}]}\n");
    cr_assert_eq(workload_misses(&workload), 0);
    cr_assert_eq(workload.stages[0]->core, workload.stages[1]->core);
}

Test(planner, bad_input_names_its_line)
{
    static const char *const cases[][2] = {
        {"period: 0s, stages: [{cost: 1s}]", "above zero"},
        {"period: 1s, stages: [{cost: 1parsec}]", "unit"},
        {"period: 1s, stages: [{cots: 1s}]", "cots"},
        {"period: 1s, stages: [{cost: 1s, core: 3}]", "no core 3"},
        {"period: 1s, stages: [{cost: 1s, core: 0}]", "from 1"},
        {"period: 1s, stages: []", "at least one"},
        {"period: 1s", "stages"},
        {"period: 1s, stages: [{view: t.csv}]", "'data'"},
        {"period: 1s, stages: [{cost: 1s, view: t.csv}]", "not both"},
        {"period: 1s, stages: [{cost: 1s, least_cost: 2s}]", "above 'cost'"},
        {"period: 1s, stages: [{core: 1, parallel: [{cost: 1s}]}]", "no other key"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        const char *text = arena_printf(&arena, "cores: 2\nanalytics:\n  a: {%s}\n", cases[i][0]);
        cr_assert_eq(workload_parse(&arena, "p", text_of(text), &workload, &err), EINVAL);
        cr_assert(strstr(err.message, "p:3: ") && strstr(err.message, cases[i][1]), "%s",
                  err.message);
    }
}

/* The simulator has ticks of 1 ns. Equal priorities take turns in the order of release, and
 * blocking comes from stages that keep their core for a few ticks at a time. */

enum { TICKS = 1200, MOST_CORES = 3, MOST_TASKS = 4096, WORKLOADS = 200 };

/* One run of one step. */
struct task {
    const struct step *step;
    struct task *parent;
    int64_t origin; /* the release of its analytic */
    int64_t left;   /* ticks of a stage, else parts */
};

static struct {
    struct task *ready[MOST_TASKS], *running[MOST_CORES + 1]; /* `ready` is in order of release */
    int64_t held[MOST_CORES + 1];
    size_t count, checked;
    const char *text;
} machine;

static int between(int64_t least, int64_t most)
{
    return (int)(least + rand_r(&seed) % (most - least + 1));
}

static void release(const struct step *step, struct task *parent, int64_t origin)
{
    struct task *task = ARENA_NEW(&arena, struct task, 1);
    *task = (struct task){step, parent, origin, (int64_t)step->part_count};
    if (step->kind == STEP_STAGE) {
        task->left = between(0, 2) ? step->cost : between(step->least_cost, step->cost);
        if (machine.count == MOST_TASKS)
            cr_assert_fail("too many tasks");
        machine.ready[machine.count++] = task;
    }
    for (size_t i = 0; i < (step->kind == STEP_SEQUENCE ? 1 : step->part_count); i++)
        release(&step->parts[i], task, origin);
}

static void finish(const struct task *task, int64_t now)
{
    struct task *parent = task->parent;
    const struct analytic *analytic = task->step->analytic;
    if (!parent && now - task->origin > analytic->response)
        cr_assert_fail("%s took %ld, over %ld, in\n%s", analytic->name, now - task->origin,
                       analytic->response, machine.text);
    if (!parent)
        machine.checked += analytic->response != UNBOUNDED;
    else if (--parent->left == 0)
        finish(parent, now);
    else if (parent->step->kind == STEP_SEQUENCE)
        release(task->step + 1, parent, task->origin);
}

static struct task *most_urgent(unsigned core)
{
    struct task *best = NULL;
    for (size_t i = 0; i < machine.count; i++) {
        struct task *task = machine.ready[i];
        if (task->step->core == core &&
            (!best || (workload.priority == PRIORITY_DEADLINE &&
                       task->step->analytic->deadline < best->step->analytic->deadline)))
            best = task;
    }
    return best;
}

static void tick(int64_t now)
{
    for (unsigned core = 1; core <= workload.cores; core++) {
        if (!machine.running[core] || !machine.running[core]->left || !machine.held[core]--) {
            machine.running[core] = most_urgent(core);
            machine.held[core] = workload.stages[0]->blocking;
        }
        if (machine.running[core])
            machine.running[core]->left--;
    }
    size_t kept = 0;
    for (size_t i = 0; i < machine.count; i++)
        if (machine.ready[i]->left)
            machine.ready[kept++] = machine.ready[i];
    machine.count = kept;
    for (unsigned core = 1; core <= workload.cores; core++)
        if (machine.running[core] && !machine.running[core]->left)
            finish(machine.running[core], now + 1);
}

static void simulate(void)
{
    int64_t next[8] = {0};
    machine.count = 0;
    memset(machine.running, 0, sizeof machine.running);
    for (size_t i = 0; i < workload.analytic_count; i++)
        next[i] = between(0, 1) * between(0, workload.analytics[i].period);
    for (int64_t now = 0; now < TICKS; now++) {
        for (size_t i = 0; i < workload.analytic_count; i++) {
            if (next[i] != now)
                continue;
            release(&workload.analytics[i].root, NULL, now);
            next[i] += workload.analytics[i].period + (between(0, 7) ? 0 : between(1, 5));
        }
        tick(now);
    }
}

static void draw_steps(struct buf *text, int depth, int cores, int blocking)
{
    buf_add_char(text, '[');
    for (int left = between(1, 3); left > 0; left--) {
        if (depth < 2 && !between(0, 3)) {
            buf_add_string(text, depth ? "{stages: " : "{parallel: ");
            draw_steps(text, depth + 1, cores, blocking);
        } else {
            int cost = between(1, 6);
            buf_printf(text, "{cost: %dns, least_cost: %dns, blocking: %dns, core: %d", cost,
                       between(0, 1) ? cost : between(1, cost), blocking, between(1, cores));
        }
        buf_add_string(text, "}, ");
    }
    buf_add_char(text, ']');
}

Test(planner, no_simulated_response_exceeds_the_computed_one)
{
    for (unsigned round = 0; round < WORKLOADS; round++) {
        seed = round;
        struct buf text = {0};
        int cores = between(1, MOST_CORES), blocking = between(0, 2) ? 0 : between(1, 2);
        buf_printf(&text, "cores: %d\npriority: %s\nanalytics:\n", cores,
                   between(0, 3) ? "deadline" : "equal");
        for (int left = between(2, 4); left > 0; left--) {
            int period = between(15, 90);
            buf_printf(&text, "  a%d: {period: %dns, deadline: %dns, stages: ", left, period,
                       10 * between(1, 10));
            draw_steps(&text, 0, cores, blocking);
            buf_add_string(&text, "}\n");
        }
        plan(machine.text = buf_string(&text));
        simulate();
        buf_free(&text);
    }
    cr_assert_gt(machine.checked, 20 * WORKLOADS);
}
