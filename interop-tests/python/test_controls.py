"""stomp.py and the Azure SDK against the test controls and the recorder."""

import json
import subprocess
from queue import SimpleQueue

import pytest
import stomp
from azure.servicebus.exceptions import ServiceBusError

from broker import BINARY, PATIENCE, serve
from stomp_client import Refused


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("controlled"), "--test-controls", "--record") as running:
        yield running


@pytest.fixture
def busbar(broker):
    url = f"amqp://127.0.0.1:{broker.port}"
    return lambda line: subprocess.check_output([BINARY, *line.split(), "--url", url], text=True)


def expect_a_silent_break(client, method, *args):
    """Calls a method of the connection, which must then break with neither a receipt nor an ERROR."""
    breaks, listener = SimpleQueue(), stomp.ConnectionListener()
    listener.on_disconnected = lambda: breaks.put(None)
    client.connection.set_listener("breaks", listener)
    method(*args, receipt="never")
    breaks.get(timeout=PATIENCE)
    assert client.answers.empty()


def test_faults_on_sends(connect, busbar, name):
    queue = f"/queue/{name}"
    for kind in ["drop-connection", "lost-confirmation"]:
        busbar(f"test fault add {kind} {name} --count 1")
        client = connect()
        expect_a_silent_break(client, client.connection.send, queue, kind)
    busbar(f"test fault add server-busy {name} --count 1")
    with pytest.raises(Refused, match="server-busy"):
        connect().send(queue, "refused")
    busbar(f"test fault add duplicate {name} --count 1")
    busbar(f"test fault add latency {name} --count 1 --delay 10ms")
    connect().send(queue, "doubled")
    assert connect().browse(queue) == ["lost-confirmation", "doubled", "doubled"]


def test_faults_on_acknowledgements(connect, busbar, name):
    queue, client = f"/queue/{name}", connect()
    client.send(queue, "a")
    client.subscribe(queue, ack="client-individual")
    for kind in ["lost-lock", "duplicate"]:
        busbar(f"test fault add {kind} {name} --on settle --count 1")
        client.ack(client.receive())
    for kind, count in [("drop-connection", "3"), ("lost-confirmation", "4")]:
        busbar(f"test fault add {kind} {name} --on settle --count 1")
        frame = client.receive()
        assert frame.headers["JMSXDeliveryCount"] == count
        expect_a_silent_break(client, client.connection.ack, frame.headers["ack"])
        client = connect()
        client.subscribe(queue, ack="client-individual")
    client.send(queue, "b")
    assert client.texts(1) == ["b"]


def test_a_commit_in_doubt_is_made_and_only_commits_are_recorded(connect, busbar, name):
    queue, client = f"/queue/{name}", connect()
    aborted, committed = client.begin(), client.begin()
    busbar(f"test fault add lost-confirmation {name} --count 2")
    client.send(queue, "aborted", transaction=aborted)
    client.send(queue, "committed", transaction=committed)
    client.abort(aborted)
    client.send(queue, "plain")
    expect_a_silent_break(client, client.connection.commit, committed)
    assert connect().browse(queue) == ["plain", "committed"]
    recorded = map(json.loads, busbar(f"migrate record - {name} --past").splitlines())
    assert [line.get("text", line.get("value")) for line in recorded] == ["plain", "committed"]


def test_a_lost_lock_takes_its_session_with_it(client, send, busbar, name):
    busbar(f"queue create {name} --requires-session")
    busbar(f"test fault add lost-lock {name} --count 1")
    send(name, "a", session_id="s")
    with client.get_queue_receiver(name, session_id="s") as first:
        [message] = first.receive_messages(max_wait_time=PATIENCE)
        with pytest.raises(ServiceBusError, match="lock"):
            first.complete_message(message)
        with client.get_queue_receiver(name, session_id="s") as second:
            [again] = second.receive_messages(max_wait_time=PATIENCE)
            assert again.delivery_count == message.delivery_count + 1
