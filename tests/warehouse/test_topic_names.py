"""Default names of topics, and `rename`."""

import pytest

from tests.scoring_fixtures import rows
from tests.warehouse.test_topic_sets import make_set, store
from topicscope.warehouse.tables.topic_sets import Topic, TopicSet

pytest_plugins = ["tests.scoring_fixtures"]

NAMES = "select topic_id, name from topics order by all"


def test_a_default_name_is_the_jobs_or_three_words_that_differ(counted):
    topics = [
        Topic(-1, ["the", "a"]),
        Topic(0, ["game", "games", "team", "hockey", "ice"]),
        Topic(1, ["christians", "christianity", "faith"]),
        Topic(2, ["cat", "dog"], name="Pets"),
    ]
    store(counted, TopicSet("a", "test", topics, 3))
    assert rows(counted, NAMES) == [
        (-1, "outliers"),
        (0, "game, team, hockey"),
        (1, "christians, faith"),
        (2, "Pets"),
    ]


def test_rename_changes_one_topic_and_keeps_the_name_as_text(counted, cli):
    store(counted, TopicSet("a", "test", [Topic(-1, ["the"]), Topic(0, ["cat"], name="Cats")], 1))
    name = "'; drop table topics; <b>é</b>"
    assert cli("rename", "a", 0, name, "--format", "json").json()[0]["name"] == name
    assert rows(counted, NAMES) == [(-1, "outliers"), (0, name)]
    assert cli("rename", "a", -1, "Other").code == 0
    assert rows(counted, NAMES) == [(-1, "Other"), (0, name)]


def test_control_characters_in_a_name_are_spelled_out(counted, cli):
    store(counted, TopicSet("a", "test", [Topic(0, ["cat"])], 1))
    printed = cli("rename", "a", 0, "x\u202ey\x1b[2J", "--format", "csv").out
    assert r"x\u202ey\x1b[2J" in printed
    assert rows(counted, NAMES) == [(0, r"x\u202ey\x1b[2J")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("b", 0, "Cats"), "Unknown topic set 'b'. Choose from: a."),
        (("a", 7, "Cats"), "Unknown topic 7. Choose from: 0."),
        (("a", 0, " "), "cannot name a topic"),
        (("a", 0, "two\nlines"), "cannot name a topic"),
    ],
)
def test_rename_refuses_what_it_cannot_do(counted, cli, arguments, message):
    store(counted, make_set("a", "cat dog"))
    assert message in cli("rename", *arguments).err
    assert rows(counted, NAMES) == [(0, "cat, dog")]


def test_a_name_follows_its_words_when_the_set_is_replaced(counted):
    store(counted, make_set("a", "cat dog", "fish bird"))
    counted.rename("a", 0, "Pets")
    counted.rename("a", 1, "Wild")
    store(counted, make_set("a", "owl vole", "cat dog"))
    assert rows(counted, NAMES) == [(0, "owl, vole"), (1, "Pets")]
