import shutil
from types import SimpleNamespace

import psutil
import pytest

from topicscope import TopicscopeError

FEW = {"reference": "themes", "token_budget": 300, "pool_size": 20, "layers": 0, "neurons": 0}


def test_the_cost_is_given_once(mined, tiny_gpt2, caplog):
    for _ in range(2):
        mined.explain(tiny_gpt2, **FEW)
    [line] = [each for each in caplog.messages if "takes about" in each]
    assert "1 min" in line and "GB of memory" in line and "GB of disk" in line


@pytest.mark.parametrize(
    ("module", "name", "cause"),
    [(psutil, "virtual_memory", "GB of memory"), (shutil, "disk_usage", "GB of disk")],
)
def test_what_cannot_fit_is_refused_before_any_text_is_written(
    mined, tiny_gpt2, monkeypatch, module, name, cause
):
    monkeypatch.setattr(module, name, lambda *_: SimpleNamespace(total=10**9, free=1_000))
    with pytest.raises(TopicscopeError, match=cause):
        mined.explain(tiny_gpt2, **FEW)
    assert not len(mined.sql("from stored.passages"))
