"""Server addresses and keys: reading them, and keeping their secrets out of messages."""

import base64
import json
import os
import re
from collections.abc import Iterable
from urllib.parse import quote, quote_plus, unquote

from yarl import URL

from recap.errors import UsageError

_SHORTEST_SECRET = 4  # a shorter value, as in ?v=1, would blank out digits all over a message


def parse_url(text: str) -> URL:
    """Read a server's address. One without a path gets /v1."""
    try:
        url = URL(text.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise UsageError("A server's address must look like http://host:8000/v1.")
    return url.with_path(url.path.rstrip("/") or "/v1", keep_query=True)


def public_url(text: str) -> str:
    """Take the user, password and query out of URL or ID@URL, even a malformed one."""
    name, address = re.findall(r"(?s)\A((?:[^@?]*@(?=\w+:/))?(?:\w+:/+)?)(.*)", text)[0]
    before_query = re.split(r"[?#]", address)[0]
    if "@" in address and not re.search("[/@]", before_query):
        return f"{name}..."  # a ? in the password, or an @ in the query: either side may be secret
    return str(name + before_query.rpartition("@")[2])


def api_key() -> str | None:
    """Read RECAP_API_KEY, without the line ending that a file may have left on it."""
    key = os.environ.get("RECAP_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(
            "RECAP_API_KEY holds a line break or a character outside ASCII: set just the key."
        )
    return key or None


def secret_pattern(urls: Iterable[URL], key: str | None) -> re.Pattern[str]:
    """Match the key and each URL's credentials and query, in the spellings that servers echo."""
    secrets = {key or ""}
    for url in urls:
        secrets |= {url.query_string, url.raw_query_string}
        secrets |= {value or name for name, value in url.query.items()}
        secrets |= {unquote(pair.partition("=")[2]) for pair in url.raw_query_string.split("&")}
        if url.user or url.password:
            login = f"{url.user or ''}:{url.password or ''}"
            secrets |= {
                login,
                url.password or url.user or "",
                base64.b64encode(login.encode()).decode(),
            }
    spellings = {
        spelling
        for secret in secrets
        if len(secret) >= _SHORTEST_SECRET or secret == key
        for spelling in (secret, quote(secret), quote_plus(secret), json.dumps(secret)[1:-1])
    }
    longest_first = sorted(spellings, key=len, reverse=True)
    choices = (
        re.escape(s).replace("/", r"\\?/").replace(r"\&", "&(?:amp;)?") for s in longest_first
    )
    return re.compile("|".join(choices) or r"(?!)", re.IGNORECASE)
