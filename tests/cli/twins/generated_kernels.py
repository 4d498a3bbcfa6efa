"""Seeded kernels that mix adds with loads, stores, other atomics, barriers, calls, divergence and early exits.

`python generated_kernels.py FIRST COUNT` runs them on the GPU, and prints a digest of the memory that each leaves.
Their terms are small whole numbers and they have no races, so the plain kernel is exact, and is the judge of its twin.
Some count on their lanes staying in step, which even a plain kernel's may not. With a third argument those get the
barriers that they lack.
"""

import ctypes
import hashlib
import random
import sys
from dataclasses import dataclass

SIZES = {"f32": 4, "f64": 8, "f16": 2, "bf16": 2}
ROW = 32  # The bytes of a thread, a warp or a block.
MOST_THREADS = 192
MOST_BLOCKS = 5
# The sums of all lie across a boundary of the shadow's pages.
PLACES = {
    "all": 32_768 - 4 * ROW,
    "thread": 65_536,
    "warp": 102_400,
    "block": 106_496,
    "seen": 110_592,
    "last": 118_784,
}
BYTES = 119_808

FUNCTIONS = """
.const .align 4 .b32 h = 1;
.global .align 16 .b8 variable[4096];
.func (.param .b32 out) twistLaunch(.param .b32 x) {
.reg .b32 %x; ld.param.b32 %x, [x]; mad.lo.u32 %x, %x, 69069, 5; st.param.b32 [out], %x; ret;
}
.func (.param .b32 out) peek(.param .b64 at) {
.reg .b32 %x; .reg .b64 %at; ld.param.b64 %at, [at]; ld.b32 %x, [%at]; st.param.b32 [out], %x; ret;
}
"""

START = """
.reg .b32 %id, %seen, %luck, %r<4>, %v<4>, %left<4>, %s_thread, %s_warp, %s_block;
.reg .b64 %memory, %at, %all, %thread, %warp, %block, %d<2>;
.reg .f32 %f32_<4>;
.reg .f64 %f64_<4>;
.reg .b16 %f16_<4>, %bf16_<4>;
.reg .pred %p, %guard, %first;
.shared .align 16 .b8 rows[{shared}], spare[{shared}];
.shared .align 4 .b32 flag;
.local .align 4 .b32 stash;
ld.param.u64 %memory, [memory];
cvta.to.global.u64 %memory, %memory;
mov.u32 %r0, %tid.x; mov.u32 %r1, %ctaid.x; shr.u32 %r2, %r0, 5;
mad.lo.u32 %id, %r1, {most}, %r0;
mov.u32 %seen, 0; mad.lo.u32 %luck, %id, 2654435761, {seed};
mad.wide.u32 %thread, %id, 32, %memory; add.u64 %thread, %thread, {thread};
shr.u32 %r3, %id, 5; mad.wide.u32 %warp, %r3, 32, %memory; add.u64 %warp, %warp, {warp};
mad.wide.u32 %block, %r1, 32, %memory; add.u64 %block, %block, {block};
mov.u32 %s_block, rows;
mad.lo.u32 %s_warp, %r2, 32, %s_block; add.u32 %s_warp, %s_warp, 32;
mad.lo.u32 %s_thread, %r0, 32, %s_block; add.u32 %s_thread, %s_thread, 256;
"""


@dataclass(frozen=True)
class Row:
    owner: str
    is_shared: bool
    type: str


class Kernel:
    def __init__(self, seed, gpu=90, has_barriers=False):
        self.has_barriers = has_barriers
        self.random = random.Random(seed)
        self.gpu = gpu
        self.name = f"generated_{seed}"
        self.threads = self.random.choice([1, 20, 32, 64, 64, 100, 128, MOST_THREADS])
        self.blocks = self.random.randint(1, MOST_BLOCKS)
        self.labels = 0
        self.may_have_left = False
        self.ways_out = []
        self.is_tame = seed % 2 == 1  # Its loads are plain, and its sums can mostly stay in shared memory.
        turns = seed % 4 == 1  # It begins with a loop, of which only a later turn can meet a sum.
        types = ["f32", "f32", "f32", "f64", "f16"] + ["bf16"] * (gpu >= 90)
        self.rows = [Row("all", False, self.random.choice(types))]
        for owner in "thread", "warp", "block":
            # A block's sum could pass 256, where bfloat16 has no odd numbers.
            own_types = types if owner == "thread" else types[:5]
            self.rows += [
                Row(owner, shared, "f32" if shared and self.is_tame else self.random.choice(own_types))
                for shared in (False, True)
                if self.by(0.3 if shared and not self.is_tame else 0.7) and not (shared and turns)
            ]
        self.lines = [START.format(shared=256 + ROW * MOST_THREADS, most=MOST_THREADS, seed=seed, **PLACES)]
        self.clear_shared()
        self.first_step = len(self.lines)
        own = [row for row in self.rows if row.owner == "thread"]
        if own and turns:
            self.loop(0, False, [self.load, self.store, self.load, self.add], own[0])
        self.steps(self.random.randint(3, 14), depth=0, is_uniform=True)
        if self.by(0.04):
            self.let_last_thread_look()
        self.emit(f"$end: mad.wide.u32 %at, %id, 4, %memory; st.global.u32 [%at+{PLACES['seen']}], %seen; ret;")

    def ptx(self):
        head = f".version 8.3\n.target sm_{self.gpu}\n.address_size 64\n{FUNCTIONS}"
        return head + f".visible .entry {self.name}(.param .u64 memory) {{\n" + "\n".join(self.lines) + "\n}\n"

    def by(self, chance):
        return self.random.random() < chance

    def emit(self, *lines):
        self.lines += lines

    def label(self):
        self.labels += 1
        return f"$L{self.labels}"

    def clear_shared(self):
        rows = [row for row in self.rows if row.is_shared]
        for row in rows:
            self.emit(*(f"st.shared.v4.u32 [%s_{row.owner}+{offset}], {{0, 0, 0, 0}};" for offset in (0, 16)))
        self.hands_over = self.by(0.2)
        self.emit("st.shared.u32 [flag], 0;" * self.hands_over, "bar.sync 0;" * bool(rows or self.hands_over))

    def draw(self, count):
        """Leaves a number of the thread's own below `count` in %r0."""
        self.emit(f"mad.lo.u32 %luck, %luck, 1664525, 1013904223; shr.u32 %r0, %luck, 13; rem.u32 %r0, %r0, {count};")

    def term(self, type, number):
        self.draw(3)
        self.emit("sub.s32 %r0, %r0, 1;", "ld.const.b32 %r1, [h]; mul.lo.s32 %r0, %r0, %r1;" * self.by(0.1))
        self.emit(f"cvt.rn.{type}.s32 %{type}_{number}, %r0;")
        return f"%{type}_{number}"

    def note(self, *registers):
        self.emit(*(f"mad.lo.u32 %seen, %seen, 31, {register};" for register in registers))

    def guard(self):
        if not self.by(0.2):
            return ""
        self.draw(3)
        self.emit("setp.eq.u32 %guard, %r0, 0;")
        return self.random.choice(["@%guard ", "@!%guard "])

    def place(self, row):
        """Gives the state space, and a function from an offset in the row to an address."""
        base = f"%{row.owner}"
        if row.owner == "all":
            spread = 100 if row.type == "bf16" else self.random.choice([1, 1, 2, 7, 100])
            self.draw(spread)
            self.emit("mov.u64 %all, variable;" if self.by(0.1) else f"add.u64 %all, %memory, {PLACES['all']};")
            self.emit(f"mad.wide.u32 %all, %r0, {ROW}, %all;")
        if row.is_shared and not self.is_tame and self.by(0.1):  # One of two addresses, and this one comes from memory.
            self.emit(f"st.local.u32 [stash], %s_{row.owner}; ld.local.u32 %r3, [stash];")
            self.emit("setp.lt.u32 %p, %id, 100000; mov.u32 %r1, spare; selp.b32 %r3, %r3, %r1, %p;")
            return ".shared", lambda offset: f"[%r3+{offset}]"
        if row.is_shared and self.by(0.8):
            return ".shared", lambda offset: f"[%s_{row.owner}+{offset}]"
        shift = self.random.choice([0, 0, 64, -64, 1 << 20])
        if row.is_shared:
            self.emit(f"cvt.u64.u32 %at, %s_{row.owner}; cvta.shared.u64 %at, %at;")
            base = "%at"
        self.emit(f"add.s64 %at, {base}, {shift};")
        return ".global" * (not row.is_shared and self.by(0.7)), lambda offset: f"[%at+{offset - shift}]"

    def add(self, row):
        size = SIZES[row.type]
        space, at = self.place(row)
        guard = self.guard()
        order = self.random.choices(["", ".relaxed.gpu", ".release.gpu", ".relaxed.sys"], [30, 6, 0.5, 0.3])[0]
        opcode = f"{order}{space}.add" + ".noftz" * (size == 2)
        if row.type == "f32" and space == ".global" and self.gpu >= 90 and self.by(0.15):
            count = self.random.choice([2, 4])
            terms = ", ".join(self.term("f32", k) for k in range(count))
            return self.emit(f"{guard}red{opcode}.v{count}.f32 {at(self.random.choice([0, 16]))}, {{{terms}}};")
        if size == 2 and self.by(0.4):
            self.emit(f"mov.b32 %r2, {{{self.term(row.type, 0)}, {self.term(row.type, 1)}}};")
            return self.emit(f"{guard}red{opcode}.{row.type}x2 {at(4 * self.random.randrange(8))}, %r2;")
        first = self.random.randrange(ROW // size)
        for word in range(first, min(first + self.random.choice([1, 1, 2, 3, 4, 9]), ROW // size)):
            start = f"red{opcode}.{row.type}" if self.by(0.5) else f"atom{opcode}.{row.type} %{row.type}_3,"
            self.emit(f"{guard}{start} {at(word * size)}, {self.term(row.type, 0)};")

    def add_by_swap(self, row):
        bits, again = 8 * SIZES[row.type], self.label()
        if bits == 16:
            return self.add(row)
        space, at = self.place(row)
        where, term = at(self.random.randrange(0, ROW, bits // 8)), self.term(row.type, 0)
        self.emit(f"{{ .reg .b{bits} old, new, found; .reg .pred failed; ld{space}.b{bits} old, {where};")
        self.emit(f"{again}: {self.random.choice(['add', 'sub'])}.{row.type} new, old, {term};")
        self.emit(f"atom{space}.cas.b{bits} found, {where}, old, new; setp.ne.b{bits} failed, found, old;")
        self.emit(f"mov.b{bits} old, found; @failed bra {again}; }}")

    def load(self, row):
        space, at = self.place(row)
        opcode = "ld" + self.random.choice(["", "", ".volatile" * (not self.is_tame)]) + space
        form = self.random.choice(["u8", "u16", "u32", "u32", "v4"][2 * self.is_tame :])
        if form == "v4":
            self.emit(f"{opcode}.v4.u32 {{%v0, %v1, %v2, %v3}}, {at(self.random.choice([0, 16]))};")
            return self.note("%v0", "%v1", "%v2", "%v3")
        self.emit(f"{opcode}.{form} %v0, {at(self.random.randrange(0, ROW, int(form[1:]) // 8))};")
        self.note("%v0")

    def store(self, row, guard=""):
        size = SIZES[row.type]
        space, at = self.place(row)
        if self.by(0.3):
            return self.emit(f"{guard}st{space}.v4.u32 {at(self.random.choice([0, 16]))}, {{0, 0, 0, 0}};")
        self.emit(f"{guard}st{space}.b{8 * size} {at(self.random.randrange(0, ROW, size))}, {self.term(row.type, 0)};")

    def other_atomic(self, row):
        space, at = self.place(row)
        where = at(self.random.randrange(0, ROW, 8))
        if row.type == "f32" and self.by(0.3):
            self.emit(f"atom{space}.add.f32 %f32_1, {where}, {self.term('f32', 0)}; mov.b32 %v0, %f32_1;")
        else:
            operation = self.random.choice(["exch.b64 %d0, {}, 0", "or.b64 %d0, {}, 0", "cas.b64 %d0, {}, 0, 0"])
            self.emit(f"atom{space}.{operation.format(where)}; mov.b64 {{%v1, %v0}}, %d0;")
        self.note("%v0")

    def call(self, name, kind, argument):
        self.emit(f"{{ .param .{kind} in; .param .b32 out; st.param.{kind} [in], {argument};")
        self.emit(f"call (out), {name}, (in); ld.param.b32 %v0, [out]; }}")
        self.note("%v0")

    def meet(self, row):
        """All that share the row wait, one of them writes it or all read it, and all wait again."""
        barrier = "bar.sync 0;" if row.owner == "block" or self.by(0.2) else "bar.warp.sync -1;"
        self.emit(barrier)
        if self.by(0.3):
            self.emit(f"mov.u32 %r0, {'%tid.x' if row.owner == 'block' else '%laneid'}; setp.eq.u32 %guard, %r0, 0;")
            self.store(row, "@%guard ")
        else:
            self.load(row)
        self.emit(barrier)

    def meet_apart(self, row):
        """Some add and the others read, and each part has a barrier of its own, which pairs with the other's."""
        barrier = "barrier.sync 0;" if row.owner == "block" else "bar.warp.sync -1;"
        readers, end = self.label(), self.label()
        self.emit(f"mov.u32 %r0, %tid.x; and.b32 %r0, %r0, {32 if row.owner == 'block' else 16};")
        self.emit(f"setp.ne.u32 %p, %r0, 0; @%p bra {readers};")
        self.add(row)
        self.emit(barrier, f"bra {end};", f"{readers}:", barrier)
        self.load(row)
        self.emit(f"{end}:", barrier)

    def hand_over(self, row):
        """The first thread adds, and tells the last by a flag in shared memory."""
        reader, end, number = self.label(), self.label(), self.labels
        self.emit("bar.sync 0;" * (len(self.lines) > self.first_step))
        self.emit(f"mov.u32 %r0, %tid.x; setp.eq.u32 %p, %r0, {self.threads - 1}; @%p bra {reader};")
        self.emit(f"setp.ne.u32 %p, %r0, 0; @%p bra {end};")
        self.add(row)
        self.emit(f"st.release.cta.shared.u32 [flag], {number}; bra {end};")
        self.emit(f"{reader}: ld.acquire.cta.shared.u32 %r0, [flag]; setp.ne.u32 %p, %r0, {number}; @%p bra {reader};")
        self.load(row)
        self.emit(f"{end}: bar.sync 0;")

    def gather_in_step(self, row):
        """With no barrier between, one lane clears a warp's row, all add to it, and that lane reads it."""
        cleared, read = self.label(), self.label()
        self.emit("bar.warp.sync -1;", f"mov.u32 %r0, %laneid; setp.ne.u32 %p, %r0, 0; @%p bra {cleared};")
        self.emit("st.shared.v4.u32 [%s_warp], {0, 0, 0, 0}; st.shared.v4.u32 [%s_warp+16], {0, 0, 0, 0};")
        self.add(self.rows[0])
        self.emit(f"{cleared}:", "bar.warp.sync -1;" * self.has_barriers)
        self.add(row)
        self.emit("bar.warp.sync -1;" * self.has_barriers)
        self.emit(f"mov.u32 %r0, %laneid; setp.ne.u32 %p, %r0, 0; @%p bra {read};")
        self.load(row)
        self.emit(f"{read}: bar.warp.sync -1;")

    def gather_apart(self, row):
        """The same in two branches at once. The one without the first lane runs wholly before or after, in vain."""
        second, end = self.label(), self.label()
        self.emit(f"mov.u32 %r0, %laneid; setp.ge.u32 %p, %r0, 9; @%p bra {second};")
        for last, is_first in (f"bra {end}; {second}:", True), (f"{end}:", False):
            barrier = "bar.warp.sync 0x1ff;" * (self.has_barriers and is_first)
            self.emit(
                "mov.u32 %r0, 0; match.any.sync.b32 %r0, %r0, -1; mov.u32 %r0, %laneid; setp.eq.u32 %first, %r0, 0;"
            )
            self.emit(f"@%first st.shared.b{8 * SIZES[row.type]} [%s_warp], 0;")
            add = f"red.shared.add.{row.type} [%s_warp], {self.term(row.type, 0)};"
            self.emit(barrier, add * (is_first or not self.has_barriers), barrier)
            self.emit(f"mov.u32 %v0, 0; @%first ld.shared.u32 %v0, [%s_warp+{SIZES[row.type] - 4}];")
            self.note("%v0")
            self.emit(last)
        self.emit(f"bar.warp.sync -1; st.shared.b{8 * SIZES[row.type]} [%s_warp], 0; bar.warp.sync -1;")

    def oddity(self):
        """Each of these looks like something that it is not."""
        again = self.label()
        poll = f"atom.global.add.u32 %v0, [%memory+{PLACES['last'] + 16}], %r0; setp.ne.u32 %p, %v0, 0;"
        self.emit(
            self.random.choice(
                [
                    "{ .reg .b16 h; cvt.u16.u32 h, %luck; cvt.u32.u16 %v0, h; } ld.const.b32 %r1, [h];",
                    "{ .reg .b16 h; cvt.u16.u32 h, %luck; cvt.u32.u16 %v0, h; } ld.const.b32 %r1, [h];",
                    "isspacep.const %p, %thread; selp.u32 %v0, 1, 2, %p;",
                    "mov.u64 %d0, h; cvta.const.u64 %d0, %d0; isspacep.const %p, %d0; selp.u32 %v0, 1, 2, %p;",
                    "fence.proxy.alias; mov.u32 %v0, 0;",
                    f"mov.u32 %r0, 0; {again}: {poll} @%p bra {again};",
                ]
            )
        )
        self.note("%v0")

    def leave(self):
        if guard := self.guard():
            self.may_have_left = True
            self.emit(guard + self.random.choice(["ret;", "exit;", "bra $end;"]))

    def branch(self, depth):
        other, end = self.label(), self.label()
        self.draw(self.random.choice([2, 2, 8]))
        self.emit(f"setp.eq.u32 %p, %r0, 0; @%p bra {other};")
        self.ways_out.append(end)
        self.steps(self.random.randint(1, 3), depth + 1, False)
        self.emit(f"bra {end};", f"{other}:")
        self.steps(self.random.randint(0, 2), depth + 1, False)
        self.ways_out.pop()
        self.emit(f"{end}:")

    def loop(self, depth, is_uniform, first_steps=(), row=None):
        start = self.label()
        self.draw(3)
        self.emit(f"mov.u32 %left{depth}, {'1' if is_uniform else '%r0'};", f"{start}:", '.pragma "nounroll";')
        turn, end, outer = self.label(), self.label(), self.ways_out
        self.ways_out = [] if is_uniform else [*outer, turn, end]
        for step in first_steps:
            step(row)
        self.steps(self.random.randint(1, 3), depth + 1, is_uniform)
        self.ways_out = outer
        self.emit(f"{turn}: setp.ne.u32 %p, %left{depth}, 0; sub.u32 %left{depth}, %left{depth}, 1;")
        self.emit(f"@%p bra {start}; {end}:")

    def jump(self):
        """As `break` and `continue` do, or a goto to the end of a branch."""
        self.draw(3)
        self.emit(f"setp.eq.u32 %p, %r0, 0; @%p bra {self.random.choice(self.ways_out)};")

    def let_last_thread_look(self):
        self.emit(f"membar.gl; atom.global.add.u32 %r0, [%memory+{PLACES['last']}], 1;")
        self.emit(f"setp.ne.u32 %p, %r0, {self.blocks * self.threads - 1}; @%p bra $end; membar.gl;")
        self.emit(
            f"ld.volatile.global.u64 %d0, [%memory+{PLACES['all']}]; st.global.u64 [%memory+{PLACES['last'] + 8}], %d0;"
        )

    def steps(self, count, depth, is_uniform):
        own = [row for row in self.rows if row.owner == "thread"]
        common = [row for row in self.rows if row.owner in ("warp", "block")]
        blocks = [row for row in common if row.owner == "block"]
        warps = [row for row in common if row.owner == "warp" and row.is_shared and SIZES[row.type] > 2]
        can_hand_over = self.hands_over and depth == 0 and self.threads > 32
        choices = [
            (10, lambda: self.add(self.random.choice(self.rows))),
            (2 * bool(own), lambda: self.load(self.random.choice(own))),
            (1 * bool(own), lambda: self.store(self.random.choice(own))),
            (0.6 * bool(own), lambda: self.other_atomic(self.random.choice(own))),
            (3 * bool(common and is_uniform), lambda: self.meet(self.random.choice(common))),
            (2 * (depth < 2), lambda: self.branch(depth)),
            (2 * (depth < 2), lambda: self.loop(depth, is_uniform and self.by(0.5))),
            (0.5, lambda: self.call("twistLaunch", "b32", "%luck")),
            (0.1, lambda: self.call("peek", "b64", "%thread")),
            (0.5, self.leave),
            (1, lambda: self.add_by_swap(self.random.choice(self.rows))),
            (1 * bool(common and is_uniform), lambda: self.meet_apart(self.random.choice(common))),
            (4 * bool(blocks and can_hand_over), lambda: self.may_have_left or self.hand_over(blocks[0])),
            (6 * bool(warps and is_uniform), lambda: self.gather_in_step(warps[0])),
            (2 * bool(warps and is_uniform), lambda: self.gather_apart(warps[0])),
            (5 * bool(self.ways_out), self.jump),
            (0.4, self.oddity),
        ]
        for step in self.random.choices([step for _, step in choices], [weight for weight, _ in choices], k=count):
            step()


def run(seeds, has_barriers):
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name, *arguments):
        assert (result := getattr(driver, name)(*arguments)) == 0, f"{name} gave {result}"

    def made(name, *arguments):
        handle = ctypes.c_void_p()
        call(name, ctypes.byref(handle), *arguments)
        return handle

    def read(memory, size):
        call("cuMemcpyDtoH_v2", copy := ctypes.create_string_buffer(size), memory, ctypes.c_size_t(size))
        return copy.raw

    call("cuInit", 0)
    call("cuCtxSetCurrent", made("cuDevicePrimaryCtxRetain", 0))
    gpu = 10 * made("cuDeviceGetAttribute", 75, 0).value + (made("cuDeviceGetAttribute", 76, 0).value or 0)
    memory = made("cuMemAlloc_v2", ctypes.c_size_t(BYTES))
    for seed in seeds:
        kernel = Kernel(seed, min(gpu, 90), has_barriers)
        module = made("cuModuleLoadData", kernel.ptx().encode())
        function = made("cuModuleGetFunction", module, kernel.name.encode())
        call("cuMemsetD8_v2", memory, 0, ctypes.c_size_t(BYTES))
        arguments = (ctypes.c_void_p * 1)(ctypes.addressof(memory))
        call("cuLaunchKernel", function, kernel.blocks, 1, 1, kernel.threads, 1, 1, 0, None, arguments, None)
        left = read(memory, BYTES) + read(made("cuModuleGetGlobal_v2", None, module, b"variable"), 4096)
        print(seed, hashlib.sha1(left).hexdigest()[:12], flush=True)
        call("cuModuleUnload", module)


if __name__ == "__main__":
    run(range(int(sys.argv[1]), int(sys.argv[1]) + int(sys.argv[2])), len(sys.argv) > 3)
