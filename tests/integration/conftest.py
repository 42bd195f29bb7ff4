import re

import pytest

from muster.sandbox.control_plane import ControlPlane
from muster.sandbox.hardware import simulate
from muster.sandbox.session import Session
from tests.support import manifests as m
from tests.support.checker import Checker
from tests.support.live import Live, eventually
from tests.support.proxy import Proxy


@pytest.fixture(scope="session")
def plane():
    with ControlPlane() as plane:
        plane.start_controllers()
        yield plane


@pytest.fixture(scope="session")
def session(plane):
    with Session(plane.kubeconfig) as session:
        session.create([m.priority_class("low", 10), m.priority_class("high", 100)])
        simulate(session)
        yield session


@pytest.fixture
def live(plane, session, request):
    """An empty cluster. The promise checker follows the whole test."""
    proxy, checker = Proxy(plane), Checker(session.client)
    session.wait(proxy.start())
    checking = session.start(checker.run())
    eventually(lambda: all(watch.current for watch in checker.watches))
    live = Live(plane, session, proxy, checker, re.sub(r"\W", "-", request.node.name)[:100])
    try:
        yield live
        assert not checking.done(), checking.exception()
        assert checker.broken == []
        eventually(lambda: live.may_leave_partial_gangs or not checker.partial_gangs(), timeout=10)
        assert "Traceback" not in live.log
        assert "forbidden" not in live.log
    finally:
        print(live.log)
        checking.cancel()
        live.clean_up()
        session.wait(proxy.stop())
