"""The content of every site: a few topics as hubs, and a long tail of articles."""

import random
from functools import cache
from itertools import product

HOST = "www.example.com"  # Chromium resolves it to nginx on loopback.
ORIGIN = f"https://{HOST}"

TOPICS = ["Planting", "Pruning", "Harvesting", "Cooking", "Storing", "Buying"]
VARIETIES = ["early", "late", "wild", "dwarf", "winter"]
CROPS = ["apples", "beans", "cherries", "figs", "leeks", "onions", "pears", "peas", "plums", "jalapeños"]
WORDS = "soil water light seed root leaf frost shade compost row bed season stem flower fruit mulch".split()  # noqa: SIM905
STYLESHEET = "body{font:16px/1.6 sans-serif;max-width:46em;margin:2em auto}nav a{margin-right:1em}"


@cache
def generate_content():
    """Return the topics and 300 articles as JSON values. A third of the articles have an image."""
    generator = random.Random(0)
    links = [
        {"id": index, "title": " ".join(words), "slug": "-".join(words).lower().replace("ñ", "n")}
        for index, words in enumerate(product(TOPICS, VARIETIES, CROPS), start=1)
    ]
    articles = [
        {
            **link,
            "topic": link["slug"].split("-")[0],
            "text": " ".join(generator.choices(WORDS, k=generator.randint(60, 500))),
            "image": f"/images/{link['slug']}.svg" if generator.random() < 1 / 3 else None,
            "related": generator.sample([other for other in links if other is not link], 6),
        }
        for link in links
    ]
    topics = [
        {
            "id": index,
            "title": title,
            "slug": title.lower(),
            "articles": [link for link in links if link["title"].startswith(title)],
        }
        for index, title in enumerate(TOPICS, start=1)
    ]
    return {"topics": topics, "articles": articles, "featured": generator.sample(links, 8)}


def render_image(label):
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="240" height="80"><text y="40">{label}</text></svg>'
    )


def write_static_files(directory):
    """Write the stylesheet and the articles' images into `directory`."""
    (directory / "images").mkdir(parents=True, exist_ok=True)
    (directory / "site.css").write_text(STYLESHEET)
    for article in generate_content()["articles"]:
        if article["image"]:
            (directory / article["image"].lstrip("/")).write_text(render_image(article["title"]))
