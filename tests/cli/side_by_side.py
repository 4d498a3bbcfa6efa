"""A module that imports these fixtures has its tests run side by side, each in a folder of its own.

A trial of `--why` sleeps until the clock's second has changed, so a search mostly waits.
Tests that take a fixture run as usual.
"""

import inspect
import multiprocessing
import os

import pytest


def run_in(folder, temporary, test, parameters):
    os.chdir(folder)
    os.environ["TMPDIR"] = str(temporary)
    test(**parameters)


@pytest.fixture(scope="module")
def started(request, tmp_path_factory):
    results = {}
    # All fork now. A later worker would inherit the pipes of a command that this process is waiting for.
    with multiprocessing.get_context("fork").Pool(8) as pool:
        for item in request.session.items:
            parameters = item.callspec.params if hasattr(item, "callspec") else {}
            if item.module is not request.module or any(mark.args[0] for mark in item.iter_markers("skipif")):
                continue
            if inspect.signature(item.function).parameters.keys() == parameters.keys():
                folders = [tmp_path_factory.mktemp(name) for name in ("work", "temporary")]
                results[item] = pool.apply_async(run_in, (*folders, item.function, parameters))
        yield results


@pytest.fixture(autouse=True)
def awaited(request, started):
    if request.node in started:
        request.node.obj = lambda **_: started[request.node].get(timeout=600)
