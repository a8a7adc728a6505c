"""Every screen of the explorer and of a report loads in Firefox, which is driven over WebDriver BiDi."""

import json
import subprocess
from contextlib import contextmanager
from itertools import count

import pytest
from websockets.sync.client import connect

import footpath
from tests.server.fixtures import run_explorer
from tests.tracker.servers import require_program

GOALS = ["/checkout/thanks"]
# Resolves to each screen's title in the navigation, its heading, and its first figure.
VISIT_SCREENS_SCRIPT = """(async () => {
    const waitForScreen = async () => {
        while (!document.querySelector("main:not([aria-busy]) h1")) await new Promise((done) => setTimeout(done, 20));
    };
    const readText = (selector) => document.querySelector(selector)?.textContent;
    await waitForScreen();
    const screens = [];
    for (const { id, textContent } of [...document.querySelectorAll("nav a")]) {
        document.getElementById(id).click();
        await waitForScreen();
        screens.push([textContent, readText("h1"), readText(".figure .value")]);
    }
    return JSON.stringify(screens);
})()"""


@contextmanager
def launch_firefox(profile):
    """Yield a function that sends a command and returns its result. No page may log an error."""
    profile.mkdir()
    # Without DNS, Firefox contacts none of its online services.
    (profile / "user.js").write_text(
        'user_pref("network.dns.disabled", true);\nuser_pref("network.proxy.type", 0);\n'
    )
    command = [
        require_program("firefox-esr"),
        "--headless",
        "--no-remote",
        "--profile",
        profile,
        "--remote-debugging-port",
        "0",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line.split()[-1] for line in process.stderr if "WebDriver BiDi listening" in line)
            with connect(f"{url}/session", proxy=None, open_timeout=120) as socket:
                command_ids = count()

                def send_command(method, **parameters):
                    socket.send(json.dumps({"id": next(command_ids), "method": method, "params": parameters}))
                    message = json.loads(socket.recv(timeout=300))
                    assert message["type"] == "success", message  # The only events are log entries.
                    return message["result"]

                send_command("session.new", capabilities={})
                send_command("session.subscribe", events=["log.entryAdded"])
                yield send_command
        finally:
            process.terminate()


@pytest.mark.slow
def test_every_screen_loads(tmp_path):
    traffic = footpath.read(sample=True)
    traffic.report(tmp_path / "report.html", goal=GOALS)
    with (
        run_explorer(sample=True, goal=GOALS) as (explorer_url, _),
        launch_firefox(tmp_path / "profile") as send_command,
    ):
        for url in (
            f"{explorer_url}#overview?since=2025-01-01&compare=previous",
            (tmp_path / "report.html").as_uri(),
        ):
            context = send_command("browsingContext.create", type="tab")["context"]
            send_command("browsingContext.navigate", context=context, url=url, wait="complete")
            result = send_command(
                "script.evaluate",
                expression=VISIT_SCREENS_SCRIPT,
                target={"context": context},
                awaitPromise=True,
            )
            titles, headings, figures = zip(*json.loads(result["result"]["value"]), strict=True)
            assert len(titles) >= 11
            assert headings == titles
            assert figures[0] == f"{traffic.visits()['visitor'].n_unique():,}"
