import polars as pl
import pytest

from bench.masking.generators import GENERATORS, build_urls, generate_tokens, list_leaks
from footpath.runtime.errors import InputError
from footpath.urls.masking import mask_hosts, mask_log_line, mask_public_pages, mask_secrets, mask_text
from tests.logs import USER_AGENT, make_line

ALWAYS_MASKED = {
    "/confirm/MTIz:1tQx9Z:x7Kq9ZpL2mN8vB4tR6": "/confirm/:token",
    "/password/reset/483920": "/password/reset/:token",
    "/verify-email/7Kq9Zp/": "/verify-email/:token/",
    "/activate.php?id=91723": "/activate.php?id=:token",
    "/(S(lit3py55t21z5v55vlm25s55))/order.aspx": "/:token/order.aspx",
    "/welcome&password=hunter2": "/welcome&password=:token",
    "/a&apiKey=open&x=1": "/a&apiKey=:token&x=1",
    "/login%3Fpassword%3Dhunter2": "/login%3Fpassword%3D:token",
    "/login.php?p=correcthorse": "/login.php?p=:token",
    "/go/https://ann:pw@example.org/": "/go/https://example.org/",
    "/unsubscribe/YW5uQGV4LmNvbQ==": "/unsubscribe/:token",
    "/u/ann%40m%C3%BCnchen.example": "/u/:email",
    "/u/ann.lee%2540example.co.uk/edit": "/u/:email/edit",
    "/u/12345@163.com": "/u/:email",
    "/ann--at--example.com": "/:email",
    "/u/ann(at)example(dot)com": "/u/:email",
    "/u/ann%20at%20example%20dot%20com": "/u/:email",
    "/u/ann%5Bat%5Dexample.com": "/u/:email",
    "/ip/8.8.8.8": "/ip/:address",
    "/a/5.189.10.11/b": "/a/:address/b",
    "/a/192.0.2.7,192.0.2.8": "/a/:address,:address",
    "/docs/203.0.113.7/": "/docs/:address/",
    "/wiki/User_talk:192.0.2.7": "/wiki/User_talk::address",
    "/wiki/User_talk%3A192.0.2.7": "/wiki/User_talk%3A:address",
    "/ip/192.0.2.7.html": "/ip/:address.html",
    "/h/ip-192-0-2-7": "/h/ip-:address",
    "/a/2001:db8::1": "/a/:address",
    "/a/2001%3Adb8%3A%3A8a2e%3A7334": "/a/:address",
    "/wiki/User:2001:DB8:0:0:0:0:0:1": "/wiki/User::address",
}
MASKED_UNLESS_PUBLIC = {
    "/invoice/x7Kq9ZpL2mN8vB4tR6x7Kq9ZpL2.pdf": "/invoice/:token.pdf",
    "/product/0b9f6c1e-5a3d-4e7b-9c21-7f4d8a6b3e10/reviews": "/product/:token/reviews",
    "/r.php?id=q8Zr%2BT1x9aB%3D": "/r.php?id=:token",
    "/r.php?id=q8Zr/T1x9aB=&page=2": "/r.php?id=:token&page=2",
    "/index.php?p=Hunter2!pw": "/index.php?p=:token",
    "/u/YW5uQGV4LmNvbQ": "/u/:token",
    "/card/4111111111111111": "/card/:token",
    "/card/4111-1111-1111-1111": "/card/:token",
    "/card/378282246310005": "/card/:token",
    "/sms/+447700900123": "/sms/:phone",
    "/a/%2B1-202-555-0143": "/a/:phone",
    "/a/07700900123": "/a/:phone",
    "/a/5.9.10.11": "/a/:address",
}
PLAIN_PAGES = """
    / /products/iPhone15ProMax256GB /docs/10.2.1.4/install /download/app-1.2.3.4.zip /package/react@18.2.0.html
    /datenschutzerklaerung /najczesciejzadawanepytania /api/XMLHttpRequestUpload /password/reset/done
    /confirm/email /nvidia-rtx-4090-ti-24gb-gddr6x /IMG_20150304_123456.html /my-great-post-3f2a9c1b7d4e
    /@ann/posts /std::vector::at /2015-01-03-12-30-45 /isbn/9783161484100 /x86_64-pc-linux-gnu /?p=1234
    /J._R._R._Tolkien /%D0%BA%D0%BD%D0%B8%D0%B3%D0%B8 /dinner-at-eight.html /talks/10:30:00 /preset/123456
    /dataset.xhtml?persistentId=doi:10.48331/scielodata.K7QX2B /?p=about /книги/война-и-мир
""".split()  # noqa: SIM905


def mask_one(function, text):
    return function(pl.Series([text])).item()


@pytest.mark.parametrize(("name", "expected"), ALWAYS_MASKED.items())
def test_personal_data_is_masked_even_on_public_pages(name, expected):
    assert mask_one(mask_public_pages, name) == mask_one(mask_secrets, name) == expected
    assert mask_one(mask_secrets, expected) == expected


@pytest.mark.parametrize(("name", "expected"), MASKED_UNLESS_PUBLIC.items())
def test_uncertain_text_is_masked_only_without_evidence(name, expected):
    assert mask_one(mask_secrets, name) == mask_one(mask_secrets, expected) == expected
    assert mask_one(mask_public_pages, name) == name


@pytest.mark.parametrize("name", PLAIN_PAGES)
def test_words_versions_and_dates_are_kept(name):
    assert mask_one(mask_secrets, name) == name


def test_a_column_is_masked_like_each_of_its_names():
    names = [*ALWAYS_MASKED, None, "", *PLAIN_PAGES, *MASKED_UNLESS_PUBLIC]
    expected = [mask_one(mask_secrets, name) if name else name for name in names]
    assert mask_secrets(pl.Series(names)).to_list() == expected
    assert mask_secrets(pl.Series([], dtype=pl.String)).is_empty()


def test_generated_tokens_are_masked():
    tokens = [token for name in GENERATORS for token in generate_tokens(name, 500, seed=1)]
    assert len(list_leaks(tokens, mask_secrets(pl.Series(build_urls(tokens))))) <= len(tokens) / 1000


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("order for ann@example.com please", "order for :email please"),
        ("call 020 7946 0958 now", "call :phone now"),
        ("card 4111 1111 1111 1111", "card :token"),
        ("password: hunter2", "password: :token"),
        ("is 192.0.2.7 mine\nx7Kq9ZpL2mN8vB4tR6", "is :address mine :token"),
        ("spring_sale_2025", "spring_sale_2025"),
        ("reset password", "reset password"),
    ],
)
def test_free_text(text, expected):
    assert mask_one(mask_text, text) == expected


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("anns-macbook.local", ":host.local"),
        ("192.0.2.7", ":address"),
        ("[2001:db8::1]", ":address"),
        ("c-192-0-2-7.isp.example", "c-:address.isp.example"),
        ("0b9f6c1e5a3d4e7b9c21.frames.example.com", ":token.frames.example.com"),
        ("news.ycombinator.com", "news.ycombinator.com"),
        ("com.google.android.googlequicksearchbox", "com.google.android.googlequicksearchbox"),
    ],
)
def test_hosts(host, expected):
    assert mask_one(mask_hosts, host) == mask_one(mask_hosts, expected) == expected


def test_a_combined_line_keeps_its_time_path_status_and_agent():
    line = make_line("/a?key=7", referrer="https://ann:pw@example.org/b", more=' "sid=abc; n=ann" Bearer abc')
    assert mask_log_line(line.replace("- -", "- ann")) == (
        ':address - * [10/Mar/2025:12:00:00 +0000] "GET /a?key=* HTTP/1.1" 200 512 "https://example.org/b" '
        f'"{USER_AGENT}" "*" * *'
    )


@pytest.mark.parametrize(
    "line",
    [
        '{"ip":"192.0.2.7","uri":"/shown","status":404,"password":"hunter","x_api_key":"ann","pin":4711,"name":"ann',
        '{"request":{"uri":"\\/shown?ann","headers":{"Authorization":["Bearer hunter"],"X":["ann"]}},"status":404}',
        '{"log":"192.0.2.7 - ann [10/Mar/2025:12:00:00 +0000] \\"GET /shown HTTP/1.1\\" 404 1\\n","by":"ann"}',
        '{"url":"https://ann:hunter@example.org/shown","status":404,"ann@example.com":1}',
        "host:ann.isp.example\tuser:ann\treq:GET /shown HTTP/1.1\tstatus:404\tpin:4711",
        'at=info path="/shown" fwd="192.0.2.7" user=ann status=404 auth="Bearer hunter"',
        "2025-03-10 12:00:00 192.0.2.7 GET /shown key=hunter 443 4711 192.0.2.7 - 404",
        'ann.isp.example - 4711 [10/Mar/2025:12:00:00 +0000] "GET /shown;s=hunter HTTP/1.0" 404 1',
        "2001:db8::192,ann,2025-03-10T12:00:00Z,/shown,404,hunter",
    ],
)
def test_a_line_shows_only_safe_fields(line):
    masked = mask_log_line(line)
    assert "/shown" in masked
    assert "404" in masked
    assert not [secret for secret in ("ann", "hunter", "192", "4711") if secret in masked]


def test_an_input_error_hides_the_credentials_in_its_url():
    error = InputError("https://ann:hunter2@example.com/a.log?sig=abc&n=1", "not found", 3)
    assert str(error) == "https://example.com/a.log?*, line 3: not found"
