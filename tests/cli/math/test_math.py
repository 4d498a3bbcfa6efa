import math

import numpy as np
import pytest
from conftest import NO_GPU, needs_gpu, ordito, refusal, report

AT_ONE_AND_A_HALF = {
    "pow": 1.5**3, "exp": math.exp(1.5), "exp10": 10**1.5, "log": math.log(1.5), "log2": math.log2(1.5),
    "log10": math.log10(1.5), "sin": math.sin(1.5), "cos": math.cos(1.5), "tan": math.tan(1.5),
    "div": 0.5, "sqrt": 1.5**0.5, "rsqrt": 1.5**-0.5,
}  # fmt: skip


@pytest.mark.parametrize("function", AT_ONE_AND_A_HALF)
def test_every_form_of_every_function_is_near_its_known_value(function):
    made = report("math", function, "--at", "1.5,3" if function in ("pow", "div") else "1.5")
    assert np.float32(made["correct"]) == np.float32(AT_ONE_AND_A_HALF[function])
    for result in made["results"]:
        assert result["value"] == pytest.approx(AT_ONE_AND_A_HALF[function], rel=1e-5)
        assert result["per_second"] > 0


def test_without_a_gpu_only_the_host_is_audited_and_the_report_says_so():
    made = report("math", "pow", "--at", "8181.25,2", env=NO_GPU)
    found = [(r["device"], r["variant"], int(np.float32(r["value"])), r["max_ulps"]) for r in made["results"]]
    assert found == [("cpu", "standard", 66932852, 0), ("cpu", "product", 66932852, 0)]
    assert made["pairs"][0]["equal"]
    assert "device columns were not run" in ordito("math", "pow", "--at", "-2,2", env=NO_GPU).stdout


def test_a_sweep_finds_the_worst_input_and_gates():
    sweep = ["rsqrt", "--range", "1:1.01", "--device", "cpu"]
    x = np.arange(np.float32(1).view("i4"), np.float32(1.01).view("i4") + 1, dtype="i4").view("f4")
    wrong = (1 / np.sqrt(x)) != (1 / np.sqrt(x.astype("f8"))).astype("f4")
    made = report("math", *sweep, "--max-ulps", 0, code=1)
    assert made["range"]["exhaustive"] and made["results"][0]["beyond_tolerance"] == wrong.sum()
    assert np.float32(made["results"][0]["worst"]["x"]) in x[wrong]
    ordito("math", *sweep, "--max-ulps", 2)
    ordito("math", *sweep, "--max-ulps", 0, "--abs", 1e-6)
    ordito("math", "sqrt", "--range", "-1:1", "--max-ulps", 0, "--device", "cpu")


def test_the_reference_rounds_subnormals_once():
    assert report("math", "div", "--range", "1e-44:1e-37", "--y", 7, "--device", "cpu")["results"][0]["max_ulps"] == 0


def test_an_intrinsic_on_the_cpu_is_an_error_or_one_warning():
    asked = ["math", "exp", "--at", 1, "--device", "cpu", "--variant", "standard,intrinsic"]
    assert "__expf has no form on cpu" in refusal(*asked)
    assert ordito(*asked, "--warn-only").stderr.count("warning") == 1
    assert "nothing to hold" in refusal(*asked[:-1], "intrinsic", "--warn-only", "--max-ulps", 1)
    assert "never imitated" in refusal("math", "exp", "--device", "sim")


@pytest.mark.parametrize(
    "arguments", ["pow --at 2", "exp --at 1,5", "exp --range 2:1", "exp --range 1", "cosh", "exp --at x"]
)
def test_bad_arguments_are_refused(arguments):
    assert arguments.split()[-2 if " " in arguments else 0] in refusal("math", *arguments.split())


@needs_gpu
def test_the_fast_square_is_off_and_makes_nan_of_a_negative_base():
    def on_gpu(*arguments, **options):
        return {r["variant"]: r for r in report("math", "pow", "--device", "cuda:0", *arguments, **options)["results"]}

    forms = on_gpu("--at", "8181.25,2")
    assert forms["standard"]["max_ulps"] == 0 and forms["intrinsic"]["max_ulps"] > 4
    negative = on_gpu("--range", "-2:-1", "--points", 100, "--max-ulps", 1000, code=1)
    assert negative["standard"]["passed"] and negative["intrinsic"]["special"] == {"nan": 100}


@needs_gpu
def test_a_nan_is_not_counted_in_ulps():
    made = report("math", "pow", "--at", "-1,2", "--device", "cuda:0")
    assert {r["variant"]: r["max_ulps"] for r in made["results"]} == {"standard": 0, "intrinsic": None, "product": 0}
    assert all(pair["equal"] or pair["max_ulps"] is None for pair in made["pairs"])


@needs_gpu
@pytest.mark.parametrize(("function", "bounds"), [("sqrt", [0, 1]), ("rsqrt", [2, 2])])
def test_the_roots_keep_the_bounds_of_the_cuda_guide(function, bounds):
    forms = report("math", function, "--range", "1:4", "--points", 2e7, "--device", "cuda:0")["results"]
    assert [int(form["documented"].split()[0]) for form in forms] == bounds
    assert all(form["max_ulps"] <= bound for form, bound in zip(forms, bounds, strict=True))
