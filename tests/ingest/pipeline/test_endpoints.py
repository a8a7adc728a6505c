"""A script's request with a page's path does not change how that page is classified."""

import pytest

AGENT = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"


@pytest.mark.parametrize("script_target", ["/?wc-ajax=checkout", "/feed/"])
def test_a_script_target_that_ends_in_a_slash_leaves_the_pages_alone(read, script_target):
    lines = [
        f'192.0.2.1 - - [10/Mar/2025:12:0{minute}:00 +0000] "GET {target} HTTP/1.1" 200 512 "-" "{AGENT}"'
        for minute, target in enumerate(["/", script_target, "/about"])
    ]
    assert read(lines).pages == ["/", "/about"]
