"""Writes the example log that comes with footpath: two weeks of a fictional seed shop.

python -m bench.sample

It has something for each command to find: a detour to the delivery costs, phones that abandon the checkout,
broken links, searches without results, slow responses that lose visitors, and a link that is removed after a week.
"""

import gzip
import random
from datetime import UTC, datetime, timedelta
from urllib.parse import quote_plus

from bench.timing import PROJECT_ROOT

ORIGIN = "https://seeds.example"
START_TIME = datetime(2025, 3, 3, tzinfo=UTC)
VEGETABLES = {"/shop/vegetables/tomato": 6, "/shop/vegetables/chilli": 3, "/shop/vegetables/kale": 2}
FLOWERS = {"/shop/flowers/sunflower": 4, "/shop/flowers/sweet-pea": 3, "/shop/flowers/poppy": 1}
HERBS = {"/shop/herbs/basil": 5, "/shop/herbs/mint": 2}
PRODUCTS = VEGETABLES | FLOWERS | HERBS
GUIDES = {"/guides/sowing-indoors": 5, "/guides/growing-tomatoes": 4, "/guides/compost": 2}
LINKS = {
    "/": {"/shop/": 10, "/guides/": 4, "/shop/vegetables/tomato": 3, "/about": 1, "/help": 1.5, "/search": 3},
    "/shop/": {"/shop/vegetables/": 6, "/shop/flowers/": 4, "/shop/herbs/": 2, "/search": 2},
    "/shop/vegetables/": VEGETABLES,
    "/shop/flowers/": FLOWERS,
    "/shop/herbs/": HERBS,
    **{page: {"/basket": 4, "/guides/sowing-indoors": 1} for page in PRODUCTS},
    "/guides/": GUIDES,
    "/guides/sowing-indoors": {"/shop/": 2, "/guides/calendar.pdf": 2, "/guides/compost": 1},
    "/guides/growing-tomatoes": {"/shop/vegetables/tomato": 5, "/shop/herbs/basil": 2},
    "/guides/compost": {"/guides/": 1, "/guides/wormery": 1},
    "/basket": {"/checkout": 6, "/shop/": 2},
    "/checkout": {"/checkout/thanks": 1},
    "/help": {"/help/delivery": 3, "/help/returns": 1, "/contact": 1},
    "/about": {"/contact": 1},
}
MISSING_PAGES = ("/guides/wormery", "/catalogue-2024")
REMOVED_LINK = ("/guides/growing-tomatoes", "/shop/vegetables/tomato")
REMOVAL_TIME = START_TIME + timedelta(days=7)
# Each search term with its result, or None if the shop has none.
SEARCHES = {
    ("tomato", "/shop/vegetables/tomato"): 5,
    ("garlic", None): 4,
    ("sweet pea", "/shop/flowers/sweet-pea"): 3,
    ("seed potatoes", None): 2,
    ("basil", "/shop/herbs/basil"): 2,
    ("delivery", "/help/delivery"): 1,
}
ENTRIES = {"/": 10, "/guides/growing-tomatoes": 4, "/guides/sowing-indoors": 3, "/shop/vegetables/tomato": 2}
# The referrer, and the landing target, in which {} is one of `ENTRIES`.
ARRIVALS = {
    ("https://www.google.com/", "{}"): 10,
    ("-", "{}"): 7,
    ("https://duckduckgo.com/", "{}"): 2,
    ("https://allotment.example/", "{}"): 2,
    ("https://allotment.example/", "/catalogue-2024"): 0.2,
    ("https://chatgpt.com/", "{}?utm_source=chatgpt.com"): 1,
    ("https://www.perplexity.ai/", "{}"): 0.3,
    ("-", "/shop/?utm_source=newsletter&utm_medium=email&utm_campaign=spring-sowing"): 1.5,
    (
        "https://www.google.com/",
        "/shop/vegetables/tomato?utm_source=google&utm_medium=cpc&utm_campaign=tomato-seeds",
    ): 1.2,
    (
        "https://l.instagram.com/",
        "/guides/?utm_source=instagram&utm_medium=social&utm_campaign=grow-your-own",
    ): 1.2,
}
CHROME = "AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{}.0.0.0"
SAFARI = "AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.3"
BROWSERS = {
    f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) {CHROME} Safari/537.36": 7,
    f"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) {SAFARI} Safari/605.1.15": 2,
    "Mozilla/5.0 (X11; Linux x86_64; rv:{0}.0) Gecko/20100101 Firefox/{0}.0": 2,
    f"Mozilla/5.0 (Linux; Android 10; K) {CHROME} Mobile Safari/537.36": 4,
    f"Mozilla/5.0 (iPhone; CPU iPhone OS 18_3 like Mac OS X) {SAFARI} Mobile/15E148 Safari/604.1": 4,
    f"Mozilla/5.0 (iPad; CPU OS 18_3 like Mac OS X) {SAFARI} Mobile/15E148 Safari/604.1": 1,
}
# Each robot's product token, with its number of crawls and the targets of each.
CRAWLERS = {
    "Googlebot/2.1": (25, ["/robots.txt", "/sitemap.xml", *LINKS]),
    "bingbot/2.0": (8, ["/robots.txt", *LINKS]),
    "AhrefsBot/7.0": (3, ["/robots.txt", *LINKS]),
    "GPTBot/1.2": (10, ["/robots.txt", *LINKS]),
    "ClaudeBot/1.0": (12, ["/robots.txt", "/guides/", *GUIDES]),
    "PerplexityBot/1.0": (6, ["/robots.txt", *GUIDES]),
    "UptimeRobot/2.0": (56, ["/"]),
}
HOUR_WEIGHTS = [2, 1, 1, 1, 1, 2, 4, 7, 9, 9, 9, 10, 12, 11, 9, 9, 9, 11, 14, 16, 15, 11, 7, 4]
SLOW_SECONDS = 1

rng = random.Random(7)
lines = []


def draw_weighted(weights):
    return rng.choices(list(weights), list(weights.values()))[0]


def add_request(client, time, target, referrer="-", status=200, method="GET"):
    """Log a request, and return its response time in seconds."""
    ip_address, agent = client
    referrer = ORIGIN + referrer if referrer.startswith("/") else referrer
    median_seconds = (
        0.6 if target.startswith(("/basket", "/search")) else 0.002 if "/static/" in target else 0.08
    )
    seconds = median_seconds * rng.lognormvariate(0, 0.8)
    request = f'"{method} {target} HTTP/1.1" {status} {2000 + 97 * len(target)} "{referrer}" "{agent}"'
    lines.append((time, f"{ip_address} - - [{time:%d/%b/%Y:%H:%M:%S} +0000] {request} {seconds:.3f}\n"))
    return seconds


def draw_client():
    ip_address = f"2001:db8:{rng.getrandbits(16):x}::{rng.getrandbits(8):x}"
    return ip_address, draw_weighted(BROWSERS).format(rng.randint(128, 134))


def draw_time():
    day = rng.choices(range(14), [5, 5, 5, 5, 6, 9, 10] * 2)[0]
    return START_TIME + timedelta(
        days=day, hours=rng.choices(range(24), HOUR_WEIGHTS)[0], seconds=rng.randrange(3600)
    )


def simulate_visit(client, is_first_visit):
    time, (source, landing) = draw_time(), draw_weighted(ARRIVALS)
    target = landing.format(draw_weighted(ENTRIES))
    if target in MISSING_PAGES:  # The error page links to the home page.
        add_request(client, time, target, source, 404)
        time, source, target = time + timedelta(seconds=rng.randint(4, 15)), target, "/"
    add_request(client, time, target, source)
    for asset in ("/static/site.css", "/static/site.js", "/static/logo.svg") if is_first_visit else ():
        add_request(client, time, asset, target)
    if target == "/" and rng.random() < 0.08:  # A detour: the visitor looks for delivery costs on /about.
        for page, referrer in (("/about", "/"), ("/help", "/"), ("/help/delivery", "/help")):
            time += timedelta(seconds=rng.randint(4, 15))
            add_request(client, time, page, referrer)
    else:
        simulate_clicks(client, time, target)


def simulate_clicks(client, time, landing_target):
    history = [(landing_target, LINKS[landing_target.partition("?")[0]])]  # Each target with its links.
    click_probability = 0.65
    while rng.random() < click_probability:
        time += timedelta(seconds=4 + round(rng.lognormvariate(3.3, 0.9)))
        current, links = history[-1]
        if current == "/contact":
            add_request(client, time, current, current, method="POST")
            return
        goes_back = not links or (
            len(history) > 1 and current not in ("/basket", "/checkout") and rng.random() < 0.2
        )
        abandoned_page = history.pop()[0] if goes_back else None
        referrer, links = history[-1]
        page = draw_weighted(links)
        is_removed = (referrer.partition("?")[0], page) == REMOVED_LINK and time >= REMOVAL_TIME
        if is_removed or abandoned_page in (page, "/checkout/thanks"):
            return
        if page in MISSING_PAGES:
            add_request(client, time, page, referrer, 404)
            click_probability = 0.3
            continue
        if page == "/checkout/thanks" and not submit_order(client, time):
            return
        target, links = page, LINKS.get(page, {})
        if page == "/search":
            term, result = draw_weighted(SEARCHES)
            target, links = f"/search?q={quote_plus(term)}", {result: 1} if result else {}
        seconds = add_request(client, time, target, referrer)
        if page in PRODUCTS:
            add_request(client, time, f"/static/{page.rpartition('/')[2]}.jpg", page)
        history.append((target, links))
        click_probability = 0.6 if seconds > SLOW_SECONDS else 0.87


def submit_order(client, time):
    """Return whether the order succeeds. Phones abandon the form more often, and the server sometimes fails."""
    is_phone = "Android" in client[1] or "iPhone" in client[1]
    if is_phone and rng.random() < 0.4:
        return False
    status = 502 if rng.random() < 0.03 else 303
    add_request(client, time, "/checkout", "/checkout", status, "POST")
    return status == 303


def simulate_crawl(client, pages, interval_seconds, status=200):
    time = draw_time()
    for index, page in enumerate(pages):
        add_request(client, time + timedelta(seconds=index * interval_seconds), page, status=status)


def main():
    for _ in range(1200):
        client = draw_client()
        for index in range(rng.choice((1, 1, 1, 2, 2, 3))):
            simulate_visit(client, index == 0)
    for index, (token, (crawl_count, targets)) in enumerate(CRAWLERS.items()):
        for _ in range(crawl_count):
            simulate_crawl((f"192.0.2.{10 + index}", f"Mozilla/5.0 (compatible; {token})"), targets, 40)
    for _ in range(60):
        simulate_crawl(draw_client(), rng.sample(list(LINKS), 4), 2)
        simulate_crawl(draw_client(), ["/wp-login.php", "/.env", "/phpmyadmin/"], 1, 404)
    simulate_crawl(("198.51.100.7", "curl/8.5.0"), ["/"] * 100, 600)
    text = "".join(line for _, line in sorted(lines, key=lambda pair: pair[0]))
    (PROJECT_ROOT / "src/footpath/sample.log.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
