"""The judge of the generated kernels accepts valid orders and finds faults. Threads take random turns on the CPU."""

import os
import subprocess
from pathlib import Path

import generated_atomics
import pytest
from conftest import needs

HERE = Path(__file__).parent
pytestmark = needs("c++")

KERNELS = 24


def built(source, folder):
    (folder / "program.cpp").write_text(source)
    subprocess.run(["c++", "-std=c++17", "-fwrapv", f"-I{HERE}", "program.cpp"], cwd=folder, check=True)
    return folder / "a.out"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    program = built(generated_atomics.program(0, KERNELS, most_threads=200), tmp_path_factory.mktemp("judge"))
    return lambda *words, fault="": subprocess.run(
        [program, *words], capture_output=True, text=True, timeout=100, env={**os.environ, "FAULT": fault}
    )


def test_random_orders_are_right_and_differ(run):
    done = run()
    assert done.returncode == 0 and done.stdout.count(" right ") == KERNELS, done.stdout
    assert done.stdout.count(" varies ") > KERNELS / 2


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ("lost", "the answers form no chain"),
        ("lost", "the sum is wrong"),
        ("swaps", "an answer is a value that the word never had"),
        ("barriers", "a word across a barrier is wrong"),
        ("votes", "a vote or a barrier's count is wrong"),
        ("twice", "an answer is a value that the word never had"),
    ],
)
def test_faults_are_found(run, fault, finding):
    done = run(fault=fault)
    assert done.returncode == 1 and finding in done.stdout, done.stdout


def test_kernels_are_chosen_by_name_or_number(run):
    def names(*words):
        return [line.split()[0] for line in run(*words).stdout.splitlines()]

    assert names("2", "generated_14") == ["generated_2", "generated_14"]
    assert names("from", "22") == ["generated_22", "generated_23"]
    assert run("99").returncode == 2


EVERY_ORDER = """
#include "threads_on_host.hpp"
#include "judge.hpp"
#include <cstdio>

bool must_precede(const std::vector<Request>& all, u32 x, u32 y) {
  const Request a = all[x], b = all[y];
  return a.block == b.block && (a.barriers < b.barriers || (a.thread == b.thread && x < y));
}

int main() {
  std::minstd_rand random;
  int valid = 0, out_of_order = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    std::vector<Request> all;
    const bool only_grows = trial % 2;
    u64 last = 0;
    for (u32 k = 0, count = 1 + random() % 5; k < count; ++k) {
      const u64 before = random() % 20 ? last : random() % 3;
      last = only_grows ? before + 1 + random() % 2 : random() % 3;
      all.push_back({before, last, u32(random() % 2), u32(random() % 2), u32(random() % 2)});
    }
    std::shuffle(all.begin(), all.end(), random);
    std::stable_sort(all.begin(), all.end(), [](Request x, Request y) {
      return std::tie(x.block, x.thread, x.barriers) < std::tie(y.block, y.thread, y.barriers);
    });
    std::vector<u32> order(all.size());
    std::iota(order.begin(), order.end(), 0);
    bool has_chain = false, is_valid = false, is_accepted = true;
    do {
      u64 word = 0;
      bool links = true, agrees = true;
      for (u32 k = 0; k < order.size(); ++k) {
        links &= std::exchange(word, all[order[k]].after) == all[order[k]].before;
        for (u32 j = 0; j < k; ++j) agrees &= !must_precede(all, order[k], order[j]);
      }
      has_chain |= links && word == last, is_valid |= links && word == last && agrees;
    } while (std::next_permutation(order.begin(), order.end()));
    try { judge_chain(all, 0, last); } catch (const std::runtime_error&) { is_accepted = false; }
    if ((is_valid || !has_chain || only_grows) && is_accepted != is_valid) return 1;
    valid += is_valid, out_of_order += has_chain && !is_accepted;
  }
  std::printf("%d %d", valid, out_of_order);
}
"""


def test_chains_are_judged_as_a_search_of_every_order_judges_them(tmp_path):
    valid, out_of_order = map(int, subprocess.check_output([built(EVERY_ORDER, tmp_path)]).split())
    assert valid > 2000 and out_of_order > 2000
