"""`--steps auto`. A program is written a call per character: a letter is a kernel, > and < copy, and | synchronizes."""

import random
from itertools import pairwise

import pytest

from tests.support.scene import ORIGIN, US, Scene


def program(text):
    """Call i is made at 10 i µs. Launches take turns on three streams."""
    scene = Scene()
    for index, call in enumerate(text):
        at, stream = 10 * index, 1 + index % 3
        if call == "|":
            scene.call("hipDeviceSynchronize", at, at + 1)
        elif call in "<>":
            scene.copy("h2d" if call == ">" else "d2h", at + 2, at + 8, stream, call=(at, at + 1))
        else:
            scene.kernel(at + 2, at + 8, stream, call=(at, at + 1), name=call)
    return scene


@pytest.fixture
def iterations(cli, save):
    """The launches of each step that is found."""

    def find(text, *options, scene=None):
        steps = cli("analyze", save(scene or program(text)), "--steps", "auto", "--json", *options).json["steps"]
        assert all(step["inferred"] for step in steps)
        edges = [step["start_ns"] for step in steps[:1]] + [step["end_ns"] for step in steps]
        calls = [round((time - ORIGIN) / (10 * US)) for time in edges]
        return [text[first:stop].strip("|") for first, stop in pairwise(calls)]

    return find


LOOPS = {
    "set-up and tear-down": (">>x| ab| ab| ab| <y", ["ab"] * 3),
    "no synchronize at all": ("x >a< >a< >a< y", [">a<"] * 3),
    "none after the last iteration": ("ab| ab| ab <", ["ab"] * 3),
    "set-up that ends as the body does": ("xb| ab| ab| ab|", ["ab"] * 3),
    "a synchronize inside the body": (">|a >|a >|a", [">|a"] * 3),
    "an unfinished iteration": ("abc| abc| abc| ab", ["abc"] * 3),
    "the outer loop, not the inner": ("aaaab| aaaab| aaaab|", ["aaaab"] * 3),
    "the shortest body": ("ab " * 6, ["ab"] * 6),
    "the longer of two loops": ("ab ab ab cd cd cd cd", ["cd"] * 4),
    "no kernel is alone in the body": ("xy" + "abababaa" * 3 + "z", ["abababaa"] * 3),
    "set-up that offers likelier periods": ("yzbzazbyazaa" + "aaaaab" * 3 + "cycxxxyzaabcxxx", ["aaaaab"] * 3),
    "one launch, and over half the operations": (">> aaaaa <<", ["a"] * 5),
    "a third of the kernels": ("cdefgh ab ab ab ijklmn", ["ab"] * 3),
    "a checkpoint": ("ab ab ab ab <<<<<<< ab ab ab", ["ab"] * 3 + ["ab<<<<<<<"] + ["ab"] * 3),
    "a pause as long as the loop": ("ab ab ab ab <<<<<<<< ab ab ab", ["ab"] * 4),
    "no stretch is a third, but all together are": (
        "ababab> ababab< abababx ababab",
        ["ab", "ab", "ab>", "ab", "ab", "ab<", "ab", "ab", "abx", "ab", "ab", "ab"],
    ),
}
NO_LOOPS = {
    "nothing but a synchronize": "|",
    "nothing repeats": ">abcdef<",
    "twice is no loop": "abc| abc|",
    "only copies repeat": ">>>>> a",
    "a fan-out of half the operations": ">> aaaa <<",
    "under a third of the kernels": "cdefgh ab ab ab ijklmno",
    "three benchmarks of one launch each": "a|" * 8 + "<>" + "b|" * 8 + "<>" + "c|" * 8,
}


@pytest.mark.parametrize("case", LOOPS)
def test_the_loop_is_found(iterations, case):
    text, expected = LOOPS[case]
    assert iterations(text.replace(" ", "")) == expected


@pytest.mark.parametrize("case", NO_LOOPS)
def test_no_loop_is_made_up(iterations, case):
    assert iterations(NO_LOOPS[case].replace(" ", "")) == []


@pytest.mark.parametrize("seed", range(20))
def test_a_planted_loop_is_found(iterations, seed):
    chance = random.Random(seed)
    body = "a" + "".join(chance.choices("ab><", k=chance.choice([1, 5, 40]))) + "b"
    before, after = ("".join(chance.choices("xy|", k=chance.randint(0, 6))) for _ in range(2))
    count = chance.randint(4, 9)
    assert iterations(before + (body + "|") * count + after) == [body] * count


def test_a_range_outside_the_main_loop_has_its_own_steps(iterations):
    text = "ab|" * 5 + "cd|" * 3
    scene = program(text)
    scene.range("later", 150, 240)
    assert iterations(text, "--range", "later", scene=scene) == ["cd"] * 3


def test_a_range_inside_the_loop_keeps_the_loops_steps(iterations):
    text = "ab|" * 3
    scene = program(text)
    for at in (10, 40, 70):
        scene.range("second", at, at + 5)
    assert iterations(text, "--range", "second", scene=scene) == ["ab"] * 3


def test_a_graph_launch_is_one_launch_however_many_kernels_it_runs(load):
    scene = Scene()
    scene.kernel(10, 20, call=(0, 1))  # the graph's first kernel, launched alone
    for at in (100, 200, 300):
        call = scene.call("hipGraphLaunch", at, at + 1)
        for start in range(at + 10, at + 50, 10):
            scene.kernel(start, start + 10, correlation=call)
    metrics = load(scene).select(steps="auto").metrics()
    assert (metrics["step_count"], metrics["step_time_p50_ns"]) == (3, 100_000)


def test_the_same_kernel_on_each_gpu_in_turn_is_one_step(load):
    scene = Scene()
    for index in range(6):
        at = 10 * index
        scene.kernel(at + 2, at + 8, 1 + index % 2, call=(at, at + 1), device=2 + index % 2)
    assert load(scene).select(steps="auto").metrics()["step_count"] == 3


@pytest.mark.parametrize("name", ["wave2d-async/rocpd", "wave2d-async/csv", "wave2d-sync"])
def test_the_loop_of_a_real_program(cli, public_traces, name):
    assert cli("analyze", public_traces / name, "--steps", "auto", "--json").json["metrics"]["step_count"] == 637


def test_inferred_steps_are_those_that_a_real_job_marked(cli, public_traces):
    marked, inferred = (
        [step["end_ns"] for step in cli("analyze", public_traces / "ranks-h100-ddp", "--json", *options).json["steps"]]
        for options in ((), ("--steps", "auto"))
    )
    assert inferred == marked and len(marked) == 4
