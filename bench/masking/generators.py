"""Seeded tokens in the forms that common libraries and frameworks generate."""

import base64
import json
import random
import string
import uuid
from urllib.parse import quote

BASE62 = string.ascii_letters + string.digits
BASE36 = string.ascii_lowercase + string.digits
CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"


def draw_text(rng, alphabet, length):
    return "".join(rng.choices(alphabet, k=length))


def encode_urlsafe(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def draw_urlsafe(rng, byte_count):
    return encode_urlsafe(rng.randbytes(byte_count))


def encode_claims(rng):
    return encode_urlsafe(json.dumps({"sub": rng.randrange(10**6)}).encode())


GENERATORS = {
    "token_urlsafe(12)": lambda rng: draw_urlsafe(rng, 12),
    "token_urlsafe(16)": lambda rng: draw_urlsafe(rng, 16),
    "token_urlsafe(32)": lambda rng: draw_urlsafe(rng, 32),
    "token_hex(8)": lambda rng: rng.randbytes(8).hex(),
    "token_hex(16), upper case": lambda rng: rng.randbytes(16).hex().upper(),
    "UUID": lambda rng: str(uuid.UUID(bytes=rng.randbytes(16), version=4)),
    "Base64, percent-encoded": lambda rng: quote(base64.b64encode(rng.randbytes(16)), safe=""),
    "Base32, 16": lambda rng: base64.b32encode(rng.randbytes(10)).decode(),
    "Base62, 16": lambda rng: draw_text(rng, BASE62, 16),
    "Base36, 16": lambda rng: draw_text(rng, BASE36, 16),
    "letters, 16": lambda rng: draw_text(rng, string.ascii_letters, 16),
    "letters, 32": lambda rng: draw_text(rng, string.ascii_letters, 32),
    "lower case, 16": lambda rng: draw_text(rng, string.ascii_lowercase, 16),
    "lower case, 24": lambda rng: draw_text(rng, string.ascii_lowercase, 24),
    "upper case, 16": lambda rng: draw_text(rng, string.ascii_uppercase, 16),
    "digits, 16": lambda rng: draw_text(rng, string.digits, 16),
    "digits, 20": lambda rng: draw_text(rng, string.digits, 20),
    "Nano ID": lambda rng: draw_text(rng, BASE62 + "_-", 21),
    "ULID": lambda rng: "01J" + draw_text(rng, CROCKFORD, 23),
    "CUID2": lambda rng: rng.choice(string.ascii_lowercase) + draw_text(rng, BASE36, 23),
    "licence key": lambda rng: "-".join(draw_text(rng, CROCKFORD, 5) for _ in range(5)),
    "JWT": lambda rng: f"eyJhbGciOiJIUzI1NiJ9.{encode_claims(rng)}.{draw_urlsafe(rng, 32)}",
    "Django signing": lambda rng: f"MTIz:{draw_text(rng, BASE62, 6)}:{draw_urlsafe(rng, 32)}",
    "Django password reset": lambda rng: f"{draw_text(rng, BASE36, 6)}-{rng.randbytes(16).hex()}",
    "itsdangerous": lambda rng: f"{encode_claims(rng)}.{draw_urlsafe(rng, 4)}.{draw_urlsafe(rng, 20)}",
    "Rails signed ID": lambda rng: f"{encode_claims(rng)}%3D%3D--{rng.randbytes(20).hex()}",
    "Devise": lambda rng: draw_urlsafe(rng, 15),
    "Laravel Str::random(40)": lambda rng: draw_text(rng, BASE62, 40),
    "PHP session": lambda rng: draw_text(rng, BASE36[:22] + string.digits, 26),
    "Stripe": lambda rng: "cs_live_" + draw_text(rng, BASE62, 24),
}
# No word in these announces a token, so only the token's own form can reveal it.
TEMPLATES = ("/s/{}", "/files/{}.pdf", "/view.php?id={}", "/share/{}/photos", "/your-monthly-invoice-{}")
MAX_VISIBLE_LENGTH = 10  # A token counts as masked if no longer part of it remains.


def generate_tokens(name, count, seed=0):
    rng = random.Random(f"{seed} {name}")
    return [GENERATORS[name](rng) for _ in range(count)]


def build_urls(tokens):
    return [TEMPLATES[index % len(TEMPLATES)].format(token) for index, token in enumerate(tokens)]


def list_leaks(tokens, masked_urls):
    """Return the `masked_urls` that still show more than `MAX_VISIBLE_LENGTH` characters of their token."""
    size = MAX_VISIBLE_LENGTH + 1
    return [
        url
        for token, url in zip(tokens, masked_urls, strict=True)
        if any(token[start : start + size] in url for start in range(len(token) - size + 1))
    ]
