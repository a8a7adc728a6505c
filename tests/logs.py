"""Synthetic log lines for tests."""

import random
from datetime import timedelta

from tests.tables import NOON

USER_AGENT = (
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/133.0.0.0 Safari/537.36"
)
SITE = "https://www.example.com"


def make_line(
    target="/a", at=0, client="192.0.2.1", referrer="-", status=200, agent=USER_AGENT, method="GET", more=""
):
    """Return a Combined line, `at` seconds after noon. A referrer that is a path is the site's."""
    referrer = SITE + referrer if referrer.startswith("/") else referrer
    timestamp = f"{NOON + timedelta(seconds=at):%d/%b/%Y:%H:%M:%S} +0000"
    return (
        f'{client} - - [{timestamp}] "{method} {target} HTTP/1.1" {status} 512 "{referrer}" "{agent}"{more}'
    )


def make_people_log(count, assets=True, source="https://www.google.com/", seed=0):
    """Return the lines of people who each arrive, load the assets and click twice."""
    rng, lines = random.Random(seed), []
    for person in range(count):
        identity = {
            "client": f"198.{51 + person // 250}.100.{person % 250 + 1}",
            "agent": f"{USER_AGENT} v{person % 7}",
        }
        at, (first, second, third) = rng.randrange(3000), (f"/p{n}" for n in rng.sample(range(20), 3))
        lines.append(make_line(first, at, referrer=source, **identity))
        lines += [make_line(asset, at, referrer=first, **identity) for asset in ("/s.css", "/s.js") if assets]
        lines.append(make_line(second, at + rng.randint(20, 90), referrer=first, **identity))
        lines.append(make_line(third, at + rng.randint(100, 300), referrer=second, **identity))
    return lines


def make_mixed_log(visitors, seed):
    """Return lines in order of time, with people, robots, redirects, ranges, errors and reloads."""
    rng, lines = random.Random(seed), []
    for visitor in range(visitors):
        agent = rng.choice(
            [
                USER_AGENT,
                USER_AGENT + " Edg/133",
                "Mozilla/5.0 (X11) Firefox/130.0",
                "Googlebot/2.1",
                "curl/8",
            ]
        )
        identity = {"client": f"203.{visitor % 200}.{visitor // 200}.9", "agent": agent}
        at, referrers = (
            rng.randrange(5000),
            [rng.choice(["-", "https://www.google.com/", "https://other.example/x"])],
        )
        loads_assets = rng.random() < 0.9
        for _ in range(rng.choice([1, 1, 2, 5, 12])):
            page = rng.choice(
                [f"/p{rng.randrange(12)}"] * 8 + ["/", "/guide.pdf", "/login", "/feed.xml", "/robots.txt"]
            )
            status = rng.choice([200] * 12 + [304, 301, 404, 206])
            lines.append((at, make_line(page, at, referrer=rng.choice(referrers), status=status, **identity)))
            if loads_assets:
                lines.append((at, make_line(rng.choice(["/s.css", "/i.png"]), at, referrer=page, **identity)))
            referrers.append(page)
            at += rng.choice([0, 1, 20, 60, 1799, 1800])
    return [text for _, text in sorted(lines, key=lambda pair: pair[0])]
