"""The folder of `qa train`, with one file damaged."""

import random
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qa
from qa.config.resolve import resolve
from qa.training.run import train
from tests.support.damage import DAMAGES, contents
from tests.support.searches import TRIVIAL


def trained(corpus, folder):
    train(resolve({"model": TRIVIAL, "budget": 32}), corpus, folder, lambda line: None)
    return (folder / "weights.safetensors").read_bytes()


def asked(corpus, folder):
    return qa.load_model(folder, allow_import=[TRIVIAL]).ask("The ship carried rope.", "What?")


@pytest.fixture(scope="module")
def undamaged(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    weights = trained(corpus, folder)
    return folder, {asked: asked(corpus, folder), trained: weights}


@settings(max_examples=10)
@given(seed=st.integers(0, 2**32))
def test_each_command_gives_the_undamaged_result_or_names_the_file(corpus, undamaged, tmp_path_factory, seed):
    draw, folder = random.Random(seed), shutil.copytree(undamaged[0], tmp_path_factory.mktemp("damaged") / "run")
    file, other = draw.sample(sorted(folder.glob("[!.]*")), 2)
    DAMAGES[draw.choice(list(DAMAGES))](file, other, 0.99 * draw.random())
    before = contents(folder)
    for command, expected in undamaged[1].items():
        try:
            assert command(corpus, folder) == expected
        except qa.UserError as error:
            assert file.name in str(error)
    assert before.keys() <= contents(folder).keys()
