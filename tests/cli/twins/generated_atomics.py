"""Seeded CUDA kernels whose results depend on the order of their atomics, among barriers, shuffles and early returns.

`python generated_atomics.py write FIRST COUNT OUT.cu` writes a program, to be built with this folder on the include
path. A fifth argument bounds the threads that work in a kernel. judged_kernels.cuh says how the program is run.

Each kernel's text is there twice: for the GPU, where threads log their answers, and for the host, which replays them.
"""

import math
import random
import sys
from dataclasses import dataclass
from pathlib import Path

MOST_ROWS = 5
MOST_ANSWERS = 2_000_000
LANE, WARP, BLOCK = range(3)  # Which threads are sure to come to a statement together.
SIZES = {"u16": 2, "i32": 4, "u32": 4, "float": 4, "i64": 8, "u64": 8, "double": 8}
INTEGERS = ["Add", "Min", "Max", "And", "Or", "Xor", "Exchange", "Swap"]

# A weight, the types of a row's words, and what may be done to them.
USES = {
    "counter": (8, ["u32", "u32", "i32", "u64"], ["Add", "Add", "together"]),
    "stock": (1, ["i32", "u32"], ["Add", "Subtract"]),
    "ring": (2, ["u32"], ["Increment", "Decrement"]),
    "bound": (2, ["i32", "u32", "i64", "u64"], ["Min", "Max"]),
    "bits": (2, ["u32", "u64"], ["And", "Or", "Xor"]),
    "list": (2, ["u32", "u64", "float"], ["Exchange"]),
    "table": (3, ["u16", "u32", "u64"], ["Swap", "look_and_swap"]),
    "retry": (2, ["u16", "u32", "u64"], ["retry"]),
    "mixed": (2, ["u32", "u64"], INTEGERS),
    "running": (3, ["float", "double"], ["Add"]),
    "locked": (3, ["u32", "u64"], ["lock"]),
    "sum": (4, ["float", "float", "double"], ["Add"]),
    "tally": (1, ["u32", "u64"], ["Add"]),
    "winner": (1, ["u32", "u64"], ["Exchange"]),
}
UNUSED = {"sum": "kSum", "tally": "kTally", "winner": "kWinner"}
# So many threads may share a word. The limits keep a plain spin lock, and rounds with one winner each, quick.
CROWDS = {"locked": 12, "retry": 24, "table": 200, "mixed": 200, "counter": math.inf}


@dataclass(frozen=True)
class Row:
    name: str
    use: str
    type: str
    operations: list
    is_shared: bool
    words: int
    first: int
    is_whole: bool

    @property
    def length(self):
        return self.words * (2 if self.use == "locked" else 1)

    def description(self):
        kind = UNUSED.get(self.use, "kChain")
        return f"row<{self.type}>({kind}, {int(self.is_shared)}, {self.words}, {self.length}, {self.first}ULL)"


class Kernel:
    def __init__(self, seed, most_threads):
        self.random = random.Random(seed)
        self.name = f"generated_{seed}"
        self.salts = 0
        self.choose_shape(most_threads)
        self.rows = [self.new_row(number) for number in range(self.random.randint(1, MOST_ROWS))]
        self.has_shared = any(row.is_shared for row in self.rows)
        self.has_meetings = self.by(0.6)
        count = self.random.randint(3, 10)
        while True:
            self.lines = []
            self.answers = 2 + self.ask(self.rows[0]) + self.steps(count, 0, BLOCK, can_break=False)
            if self.answers * self.blocks * self.threads <= MOST_ANSWERS or count == 0:
                break
            count -= 1

    def by(self, chance):
        return self.random.random() < chance

    def choose_shape(self, most_threads):
        """In a large grid often only every so many blocks work, which keeps the log short."""
        pick = self.random.choice
        lines = [(width, 1, 1) for width in (1, 7, 32, 33, 64, 100, 128, 256, 256, 1000, 1024)]
        self.block = pick([*lines, (10, 10, 1), (16, 16, 1), (5, 3, 7), (8, 4, 4)])
        self.threads = math.prod(self.block)
        resident = 132 * min(32, 64 // math.ceil(self.threads / 32))  # On an H100.
        few, some = self.random.randint(1, 6), self.random.randint(7, 150)
        blocks = pick([few, few, some, some, resident + few, 3 * resident + some, 10 * resident + some])
        blocks = min(blocks, max(2, most_threads // self.threads) * 2)
        height, depth = pick([(1, 1), (1, 1), (3, 1), (2, 5)])
        self.grid = (math.ceil(blocks / height / depth), height, depth)
        busy = min(most_threads, pick([30_000, 30_000, 30_000, 60_000, 350_000]))
        self.every = math.ceil(math.prod(self.grid) * self.threads / busy)
        self.blocks = math.ceil(math.prod(self.grid) / self.every)

    def new_row(self, number):
        pick = self.random.choice
        uses = [use for use in USES if number or use not in UNUSED]
        (use,) = self.random.choices(uses, [USES[use][0] for use in uses])
        _, types, operations = USES[use]
        type, is_shared = pick(types), self.by(0.3)
        if use != "mixed" and self.by(0.5):
            operations = [pick(operations)]
        least = math.ceil(self.threads * (1 if is_shared else self.blocks) / CROWDS.get(use, 3000))
        words = max(least, pick([1, 1, 2, 5, 40] if is_shared else [1, 1, 1, 3, 64, 1000, 50_000]))
        bits = 8 * SIZES[type]
        firsts = [0, 0, 2**bits - 40, 2 ** (bits - 1) - 40, 2 ** (bits // 2) - 40, self.random.getrandbits(bits)]
        first = 0 if type in ("float", "double") else pick([0, 0, 0, 500] if use == "ring" else firsts)
        return Row(f"r{number}", use, type, operations, is_shared, words, first, self.by(0.4))

    def salt(self):
        self.salts += 1
        return self.salts

    def draw(self, count, among=LANE):
        return f"t.{['draw', 'draw_in_warp', 'draw_in_block'][among]}({self.salt()}, {count})"

    def word(self, row):
        if row.words == 1:
            return "0"
        spread = [self.draw(row.words), self.draw(row.words), f"t.number % {row.words}"]
        if row.use in CROWDS and row.use != "counter":
            return self.random.choice(spread)
        return self.random.choice([*spread, f"t.number / 21 % {row.words}", self.draw(row.words, WARP)])

    def operands(self, row, operation):
        any_bits, bit = f"t.bits({self.salt()})", f"1ULL << {self.draw(8 * SIZES[row.type])}"
        if row.type in ("float", "double"):  # Exact, whether or not a compiler fuses the product with the add.
            digits = 24 if row.type == "float" else 53
            fraction = f"{row.type}(i64({any_bits}) >> {64 - digits}) * 0x1p-{digits - 4}F"
            return f"{row.type}(i32({self.draw(9)}) - 3)" if row.is_whole else fraction
        if operation == "Swap":
            return f"{row.first}ULL + {self.draw(3)}, " + self.random.choice(
                [any_bits, f"{row.first}ULL + {self.draw(4)}"]
            )
        steps, limits = ["1", "1", "3", self.draw(9), any_bits], ["~0U", "1000", "6", f"5 + {self.draw(3)}"]
        special = {"Add": steps, "Subtract": steps, "Increment": limits, "Decrement": limits}
        special |= {"And": [f"~({bit})"], "Or": [bit], "Xor": [bit, any_bits], "Exchange": ["t.number", any_bits]}
        return self.random.choice(special.get(operation, [any_bits]))

    def emit(self, line, answers=0):
        """This and the other steps give the most answers that a thread logs in them."""
        self.lines.append(line)
        return answers

    def ask(self, row):
        operation, place = self.random.choice(row.operations), f"{row.name}, {self.word(row)}"
        if row.use in UNUSED:
            return self.emit(f"t.tell<k{operation}>({place}, {self.operands(row, operation)});", 1)
        if operation == "together":
            return self.emit(f"t.count_together<{int(row.words > 1)}>({place});", 1)
        if operation == "look_and_swap":
            return self.emit(f"t.look_and_swap({place}, t.bits({self.salt()}));", 2)
        if operation == "retry":
            return self.emit(f"t.retry<{self.random.randrange(3)}>({place}, t.bits({self.salt()}));", 1)
        if operation == "lock":
            return self.emit(f"t.count_under_lock<{self.random.randrange(8)}>({place}, {row.words});", 2)
        return self.emit(f"t.ask<k{operation}>({place}, {self.operands(row, operation)});", 1)

    def branch(self, depth, among, can_break):
        self.emit(f"if ({self.draw(self.random.choice([2, 2, 3, 16]), among)} == 0) {{")
        first = self.steps(self.random.randint(1, 3), depth + 1, among, can_break)
        self.emit("} else {")
        return self.emit("}", max(first, self.steps(self.random.randint(0, 2), depth + 1, among, can_break)))

    def loop(self, depth, among):
        turns = self.random.choice([2, 3, 5])
        self.emit("#pragma unroll 1" if self.by(0.6) else "")
        self.emit(f"for (u32 left{depth} = {self.draw(turns + 1, among)}; left{depth}-- != 0;) {{")
        return self.emit("}", turns * self.steps(self.random.randint(1, 3), depth + 1, among, among == LANE))

    def leave(self):
        """A block's first thread stays to write out its shared memory."""
        who = self.draw(self.random.choice([3, 8]), self.random.choice([LANE, LANE, WARP]))
        return self.emit(f"if ({who} == 0{' && t.thread != 0' * self.has_shared}) return;")

    def steps(self, count, depth, among, can_break):
        pick = self.random.choice
        in_warp, in_block = (self.has_meetings and among >= group for group in (WARP, BLOCK))
        choices = [
            (8, lambda: self.ask(pick(self.rows))),
            (2 * (depth < 2), lambda: self.branch(depth, self.random.randint(LANE, among), can_break)),
            (2 * (depth < 2), lambda: self.loop(depth, self.random.randint(LANE, among))),
            (1.5 * can_break, lambda: self.emit(f"if ({self.draw(3)} == 0) {pick(['break', 'continue'])};")),
            (1, self.leave),
            (1.5 * in_warp, lambda: self.emit(f"t.vote({self.draw(2)});", 1)),
            (1.5 * in_warp, lambda: self.emit(f"t.shuffle({self.draw(32)});", 2)),
            (0.5 * in_warp, lambda: self.emit("t.sync_warp();")),
            (2 * in_block, lambda: self.emit("t.sync();")),
            (1 * in_block, lambda: self.emit(f"t.count({self.draw(2)});", 1)),
            (2 * (in_block and self.has_shared), lambda: self.emit("t.hear_first(mail);", 1)),
        ]
        steps = self.random.choices([step for _, step in choices], [weight for weight, _ in choices], k=count)
        return sum(step() for step in steps)

    def source(self):
        shared = [row for row in self.rows if row.is_shared]
        arguments = ", ".join(f"void* m{number}" for number in range(MOST_ROWS))
        body = ["t.mark();", *filter(None, self.lines), "t.mark();"]
        start = [f"Running t(log, {self.every}, {self.blocks * self.threads}, {self.answers});"]
        start += ["if (t.is_idle) return;"] * (self.every > 1)
        start += ["[[maybe_unused]] __shared__ u32 mail;"] * self.has_shared
        for number, row in enumerate(self.rows):
            if row.is_shared:
                start += [f"__shared__ {row.type} {row.name}[{row.length}];"]
                start += [f"t.fill({row.name}, {row.words}, {row.length}, {row.first}ULL);"]
            else:
                start += [f"[[maybe_unused]] auto* {row.name} = static_cast<{row.type}*>(m{number});"]
        end = [f"t.write_out({row.name}, {row.length}, m{row.name[1:]});" for row in shared]
        barrier = ["__syncthreads();"] * self.has_shared
        named = [f"[[maybe_unused]] const Named<{row.type}> {row.name}{{{row.name[1:]}}};" for row in self.rows]
        bounds = f"__launch_bounds__({self.threads}) " * (self.threads > 256)
        return "\n".join(
            [
                f"__global__ void {bounds}{self.name}(u64* log, {arguments}) {{",
                *indented([*start, *barrier, *body, *barrier, *end]),
                f"}}\n\nvoid replay_{self.name}(Replayed& t) {{",
                *indented([*named, *["[[maybe_unused]] u32 mail = 0;"] * self.has_shared, *body]),
                "}\n",
            ]
        )

    def description(self):
        rows = ", ".join(row.description() for row in self.rows)
        shape = f"dim3{self.grid}, dim3{self.block}, {self.every}, {self.answers}"
        return f'{{"{self.name}", {self.name}, replay_{self.name}, {shape}, {{{rows}}}}},'


def indented(lines):
    depth = 1
    for line in lines:
        depth -= line.startswith("}")
        yield "  " * depth + line
        depth += line.endswith("{")


def program(first, count, most_threads=2**30):
    kernels = [Kernel(seed, most_threads) for seed in range(first, first + count)]
    listed = "\n".join(f"    {kernel.description()}" for kernel in kernels)
    main = (
        f"int main(int count, char** words) {{\n  return run({{words + 1, words + count}}, {{\n{listed}\n  }});\n}}\n"
    )
    return "\n".join(['#include "judged_kernels.cuh"\n', *(kernel.source() for kernel in kernels), main])


if __name__ == "__main__":
    if len(sys.argv) not in (5, 6) or sys.argv[1] != "write":
        sys.exit(__doc__)
    Path(sys.argv[4]).write_text(program(*map(int, sys.argv[2:4] + sys.argv[5:])))
