"""The real commands in this process, with a loop in Ray's place and no mirror. A whole search takes a second."""

import sys
from contextlib import nullcontext
from types import SimpleNamespace

from tests.support import inline


class _Cluster(SimpleNamespace):
    local, has_gpus, reports, cards = True, False, {}, {}

    def nodes(self):
        return inline.ONE_CORE

    def check_nodes(self, folder, resources):
        pass


class _NoMirror(nullcontext):
    def __init__(self, uri):
        super().__init__(self)

    def __getattr__(self, name):
        return lambda *arguments: None


def replace_ray(patch, scratch):
    """Figures are left empty too, since drawing them takes longer than all the rest."""
    cluster = _Cluster(log=scratch / "ray.log")
    cluster.log.write_text("Ray said nothing.\n")
    patch.setattr("tuner.commands.driver.connected", lambda *arguments: nullcontext(cluster))
    patch.setattr("tuner.commands.driver.MirrorProcess", _NoMirror)
    searcher = SimpleNamespace(run_jobs=lambda cluster, dispatcher, *others: inline.run_jobs(dispatcher))
    patch.setitem(sys.modules, "tuner.execution.searcher", searcher)
    patch.setattr("tuner.views.report.drawing.files_of", lambda charts, suffixes: dict.fromkeys(suffixes, b""))
