"""Seeded threaded programs, each with many cases that judge themselves by judge_of_threads.h.

A case pairs a way to share items out with a way in which they meet. `python generated_threads.py KIND SEED` prints one.
"""

import random
import sys

LOG = "judge_log(p, n);"
PLACES = "judge_places(p, n);"
RELEASE = "append(p, i); __atomic_store_n(&p->lock, 0, __ATOMIC_RELEASE);"
EXCHANGE = "__atomic_exchange_n(&p->lock, 1, __ATOMIC_ACQUIRE)"
UNLOCK = "append(p, i); pthread_mutex_unlock(&p->mutex);"


def omp(text):
    return f"\n#pragma omp {text}\n"


# What item i of part p does, and how n of them are judged.
MEETINGS = {
    "nothing": ("", ""),
    "mutex": ("pthread_mutex_lock(&p->mutex);" + UNLOCK, LOG),
    "trylock": ("while (pthread_mutex_trylock(&p->mutex)) {}" + UNLOCK, LOG),
    "count": ("p->place[i] = __atomic_fetch_add(&p->count, 1, __ATOMIC_RELAXED);", PLACES),
    "swap": (
        "int seen = __atomic_load_n(&p->count, __ATOMIC_RELAXED);"
        "while (!__atomic_compare_exchange_n(&p->count, &seen, seen + 1, 1, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) {}"
        "p->place[i] = seen;",
        PLACES,
    ),
    "exchange": ("p->place[i] = __atomic_exchange_n(&p->last, i + 1, __ATOMIC_SEQ_CST);", "judge_chain(p, n);"),
    "spin by exchange": (f"while ({EXCHANGE}) {{}}" + RELEASE, LOG),
    "spin and yield": (f"while ({EXCHANGE}) sched_yield();" + RELEASE, LOG),
    "spin by swap": ("while (!__sync_bool_compare_and_swap(&p->lock, 0, 1)) {}" + RELEASE, LOG),
    "spin on loads": (f"while ({EXCHANGE}) while (__atomic_load_n(&p->lock, __ATOMIC_RELAXED)) {{}}" + RELEASE, LOG),
    "rand": ("p->place[i] = rand();", "absorb(p->place, sizeof p->place);"),
}
OPENMP_MEETINGS = MEETINGS | {
    "critical": (omp("critical") + "append(p, i);", LOG),
    "named critical": (omp("critical(inner)") + "append(p, i);", LOG),
    "nested criticals": (omp("critical(outer)") + "{ dawdle();" + omp("critical(inner)") + "append(p, i); }", LOG),
    "lock": ("omp_set_lock(&lock); append(p, i); omp_unset_lock(&lock);", LOG),
    "test_lock": ("while (!omp_test_lock(&lock)) {} append(p, i); omp_unset_lock(&lock);", LOG),
    "nest lock": (
        "omp_set_nest_lock(&nest); CHECK(omp_test_nest_lock(&nest) == 2); omp_unset_nest_lock(&nest);"
        "append(p, i); omp_unset_nest_lock(&nest);",
        LOG,
    ),
    "atomic under a lock": (omp("critical") + "{" + omp("atomic") + "p->last += 1; append(p, i); }", LOG),
    "update int": (omp("atomic") + "p->count += i;", "CHECK(p->count == n * (n - 1) / 2);"),
    "update float": (omp("atomic") + "p->narrow_sum += (float)term(i);", "judge_sum(p->narrow_sum, n);"),
    "update double": (omp("atomic") + "p->sum += term(i);", "judge_sum(p->sum, n);"),
    "capture int": (omp("atomic capture") + "p->place[i] = p->count++;", PLACES),
    "capture double": ("double was;" + omp("atomic capture") + "was = p->places++; p->place[i] = was;", PLACES),
}
TBB_MEETINGS = MEETINGS | {"spin_mutex": ("tbb::spin_mutex::scoped_lock lock(spin_mutex); append(p, i);", LOG)}

SCHEDULES = ["static", "static, {}", "dynamic", "dynamic, {}", "guided", "guided, {}", "runtime", "auto"]
SCHEDULES += ["monotonic: dynamic, {}", "monotonic: guided", "monotonic: runtime"]
# A type, and a value near which its loops run.
COUNTERS = [("int", "-50"), ("long", "(1L << 40)"), ("unsigned", "0x7fffffc0u"), ("unsigned long long", "(1ull << 63)")]


class Deck:
    """Draws at random, but each choice once before any comes again."""

    def __init__(self, rng, choices):
        self.rng, self.choices, self.left = rng, list(choices), []

    def __call__(self):
        self.left = self.left or self.rng.sample(self.choices, len(self.choices))
        return self.left.pop()


class Writer:
    def __init__(self, seed, meetings):
        self.rng = random.Random(seed)
        self.meetings = meetings
        self.meeting = Deck(self.rng, meetings)
        self.items = Deck(self.rng, [0, 1, 2, 5, 12, 24, 24, 37, 37, 60, 60, 96])

    def program(self, head, cases):
        functions = [f"static void case_{number}(void) {{\n{code}\n}}" for number, (_, code) in enumerate(cases)]
        table = ",\n".join(f'{{"{name}", case_{number}}}' for number, (name, _) in enumerate(cases))
        main = f"int main(int argc, char** argv) {{ return run_cases(cases, {len(cases)}, argc, argv); }}"
        return "\n".join([head, *functions, f"static const Case cases[] = {{{table}}};", main, ""])

    def shaped(self, shape, call):
        """`call` has a place for the number of items and one for the meeting."""
        meeting, n = self.meeting(), self.items()
        code, judge = self.meetings[meeting]
        call = call.format(n, f"[](Part* p, int i) {{ {code} }}")
        return f"{shape} of {n}, {meeting}", f"{call};\nPart* p = parts; int n = {n}; judge_visits(p, n); {judge}"


class OpenMpWriter(Writer):
    """A construct gives its name, its code, its number of items, and what judges it beyond their meetings."""

    def __init__(self, seed):
        super().__init__(seed, OPENMP_MEETINGS)
        others = [self.ordered, self.collapse, self.sections, self.single, self.tasks, self.dependent_tasks]
        others += [self.tree, self.taskloop, self.nested, self.chain_by_hand, self.barrier_by_hand, self.reductions]
        self.construct = Deck(self.rng, [self.loop] * 6 + [self.ordered, *others])
        self.schedule = Deck(self.rng, SCHEDULES)
        self.counter = Deck(self.rng, COUNTERS)

    def maybe(self, text):
        return self.rng.choice(["", text])

    def header(self, n):
        """Of a loop over v, and the item that v stands for."""
        (kind, near), step = self.counter(), self.rng.choice([1, 1, 3, 7])
        low = f"(({kind}){near} + zero)"
        high = f"({low} + {n * step})"
        # GCC 12 itself fails at a dynamic loop down over a narrow unsigned type.
        if self.rng.random() < 0.5 or kind == "unsigned":
            return f"for ({kind} v = {low}; v < {high}; v += {step})", f"(v - {low}) / {step}"
        return f"for ({kind} v = {high}; v > {low}; v -= {step})", f"({high} - v) / {step}"

    def clause(self):
        return f"schedule({self.schedule().format(self.rng.choice([1, 2, 5, 100]))})"

    def loop(self, k, body, directive="for"):
        n, clause = self.items(), self.clause()
        header, item = self.header(n)
        ending = self.maybe("nowait") if directive == "for" else "num_threads(threads)"
        code = omp(f"{directive} {clause} lastprivate(last{k}) reduction(+ : sum{k}) {ending}")
        code += f"{header} {{ {body(item)} last{k} = {item}; sum{k} += term({item}); }}"
        judge = f"judge_sum(sum{k}, n);"
        if not clause.startswith(("schedule(dynamic", "schedule(runtime")):  # There LLVM 14 itself may lose the last.
            judge += f"CHECK(n == 0 || last{k} == n - 1);"
        if "static, " in clause:
            judge += f"for (int i = 0; i < n; ++i) CHECK(p->thread[i] == i / {clause[17:-1]} % threads);"
        return f"{directive} {clause} {ending}", code, n, judge

    def reductions(self, k, body):
        n, clause = self.items(), self.clause()
        code = omp(f"for {clause} reduction(+ : sum{k}, pair{k}[:2]) reduction(max : last{k})")
        code += f"for (int v = 0; v < {n}; ++v) {{ {body('v')} sum{k} += term(v); pair{k}[1] += term(v);"
        code += f"if (v > last{k}) last{k} = v; }} CHECK(last{k} == {n} - 1);"
        return f"reductions {clause}", code, n, f"judge_sum(sum{k}, n); judge_sum(pair{k}[1], n);"

    def ordered(self, k, body):
        n, clause = self.items(), self.clause()
        header, item = self.header(n)
        code = omp(f"for ordered {clause} {self.maybe('nowait')}") + f"{header} {{ {body(item)}"
        code += f"if ({item} % 3 != 2) {{" + omp("ordered") + f"append(p + 1, {item} - {item} / 3); }} }}"
        return f"ordered {clause}", code, n, "judge_log_in_order(p + 1, n - n / 3);"

    def collapse(self, k, body):
        rows, clause = self.items() // 4, self.clause()
        code = omp(f"for collapse(2) {clause} {self.maybe('nowait')}")
        code += f"for (int r = 0; r < {rows}; ++r) for (int c = 4; c > 0; --c) {body('4 * r + c - 1')}"
        return f"collapse {clause}", code, 4 * rows, ""

    def sections(self, k, body):
        n = self.rng.choice([1, 3, 6])
        each = "".join(omp("section") + f"{{ {body(item)} last{k} = {item}; }}" for item in range(n))
        code = omp(f"sections lastprivate(last{k}) {self.maybe('nowait')}") + f"{{ {each} }}"
        return "sections", code, n, f"CHECK(last{k} == n - 1);"

    def single(self, k, body):
        code = omp("single nowait") + body(0) + "for (int v = 1; v < 4; ++v) { int copy = 0;"
        code += omp("single copyprivate(copy)") + f"{{ {body('v')} copy = 40 + v; }} CHECK(copy == 40 + v); }}"
        return "single", code + omp("master") + body(4), 5, ""

    def tasks(self, k, body):
        n, maker, kind = self.items(), self.rng.choice(["single", "for schedule(dynamic)"]), self.maybe("untied")
        code = omp(maker) + f"for (int v = 0; v < {n}; ++v) {{" + omp(f"task {kind}") + body("v") + "}"
        return f"tasks {kind} from {maker}", code + f"CHECK({n} == 0 || p->visits[{n} / 2] == 1);", n, ""

    def dependent_tasks(self, k, body):
        n = self.items()
        code = omp("single nowait") + f"for (int v = 0; v < {n}; ++v) {{"
        code += omp(f"task depend(inout : last{k})") + "append(p + 1, v);"
        code += omp(f"task depend(in : last{k})") + f"{{ CHECK(p[1].count == v + 1); {body('v')} }} }}"
        return "dependent tasks", code, n, "judge_log_in_order(p + 1, n);"

    def tree(self, k, body):
        n = self.items() // 4
        code = omp("single") + f"for (int r = 0; r < {n}; ++r) {{" + omp("task") + "{"
        children = "for (int c = 0; c < 4; ++c) {" + omp("task") + body("4 * r + c") + "}"
        code += self.rng.choice([children + omp("taskwait"), omp("taskgroup") + children])
        return "tree of tasks", code + "CHECK(p->visits[4 * r + 3] == 1); } }", 4 * n, ""

    def taskloop(self, k, body):
        n, clause = self.items() + 1, self.rng.choice(["", "grainsize(3)", "num_tasks(5)", "nogroup"])
        code = omp("single") + omp(f"taskloop {clause}") + f"for (int v = 0; v < {n}; ++v) {body('v')}"
        return f"taskloop {clause}", code, n, ""

    def nested(self, k, body):
        n = self.items() // 4
        code = omp("for schedule(dynamic)") + f"for (int r = 0; r < {n}; ++r) {{" + omp(f"parallel for {self.clause()}")
        code += f"for (int c = 0; c < 4; ++c) {{ CHECK(omp_get_num_threads() == 1); {body('4 * r + c')} }} }}"
        return "inactive nested region", code, 4 * n, ""

    def chain_by_hand(self, k, body):
        """Against the order of turns."""
        code = f"if (me + 1 < threads) await(&p->passed[me + 1], 1, {self.rng.randrange(2)}); {body('me')}"
        return "chain by hand", code + "__atomic_store_n(&p->passed[me], 1, __ATOMIC_RELEASE);", "threads", ""

    def barrier_by_hand(self, k, body):
        code = body("me") + "__atomic_fetch_add(&p[1].count, 1, __ATOMIC_SEQ_CST);"
        code += f"await(&p[1].count, threads, {self.rng.randrange(2)}); CHECK(p->visits[threads - 1 - me] == 1);"
        return "barrier by hand", code, "threads", ""

    def piece(self, k, construct, *arguments):
        meeting = self.meeting()
        meet, judge = self.meetings[meeting]
        name, code, n, more = construct(
            k, lambda item: f"{{ const int i = {item}; visit(p, i, omp_get_thread_num()); {meet} }}", *arguments
        )
        part = f"Part* const p = parts + {2 * k};"
        judges = f"{{ {part} const int n = {n}; judge_visits(p, n); {judge} {more} }}"
        return f"{name.strip()} of {n}, {meeting}", f"{{ {part} {code} }}", judges

    def case(self):
        if self.rng.random() < 0.2:
            pieces, start = [self.piece(0, self.loop, "parallel for")], "{"
        else:
            pieces = [self.piece(k, self.construct()) for k in range(self.rng.randint(1, 3))]
            start = omp("parallel num_threads(threads)") + "{ const int me = omp_get_thread_num();"
        names, codes, judges = zip(*pieces, strict=True)
        lines = [f"int last{k} = -1; float sum{k} = 0; double pair{k}[2] = {{0}};" for k in range(len(pieces))]
        lines += [f"omp_set_schedule((omp_sched_t){self.rng.randint(1, 4)}, {self.rng.choice([0, 1, 4])});"]
        lines += ["omp_init_lock(&lock); omp_init_nest_lock(&nest);", start, *codes, "}", *judges]
        return "; ".join(names), "\n".join([*lines, "omp_destroy_lock(&lock); omp_destroy_nest_lock(&nest);"])


def openmp(seed):
    writer = OpenMpWriter(seed)
    head = '#include <omp.h>\n#include "judge_of_threads.h"\nomp_lock_t lock; omp_nest_lock_t nest; int zero;'
    return writer.program(head, [writer.case() for _ in range(48)])


def tbb(seed):
    writer = Writer(seed, TBB_MEETINGS)
    kinds = ["simple", "auto", "static", "affinity"]
    shapes = [f"{shape}<tbb::{kind}_partitioner>" for shape in ("by_for", "by_reduce") for kind in kinds]
    shapes += [f"after_barrier<tbb::{kind}_partitioner>" for kind in ("simple", "static")]
    shapes += ["by_scan", "after_sort", "by_nested_for", "by_inner_groups", "by_inner_invoke", "by_sums_of_threads"]
    shapes += ["after_exception", "after_cancellation"]
    cases = []
    for shape in shapes * 2:
        grain, more = writer.rng.choice([1, 2, 9]), writer.rng.choice([0, 0, 3])
        call = f"in_arena(threads + {more}, +[] {{{{ {shape}({{}}, {grain}, {{}}); }}}})"
        cases.append(writer.shaped(shape, call))
    return writer.program('#include "tbb_shapes.hpp"', cases)


def pools(seed):
    writer = Writer(seed, MEETINGS)
    shapes = ["by_strides", "by_counter", "by_short_queue", "by_waves", "by_grandchildren"]
    cases = [
        writer.shaped(f"{shape} {threads}", f"{shape}({threads}, {{}}, {{}})")
        for shape in shapes
        for threads in ["with_std_threads", "with_pthreads"] * 2
    ]
    return writer.program('#include "pool_shapes.hpp"', cases)


if __name__ == "__main__":
    print({"openmp": openmp, "tbb": tbb, "pools": pools}[sys.argv[1]](int(sys.argv[2])))
