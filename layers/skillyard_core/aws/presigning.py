"""Presigns an upload to S3, by Signature Version 4.

Every call needs one such URL, and botocore's signer spent a tenth of a warm call on it. A test compares the two.
"""

import hashlib
import hmac
import time
from functools import lru_cache
from urllib.parse import quote, urlsplit

from botocore.credentials import ReadOnlyCredentials

_ALGORITHM = "AWS4-HMAC-SHA256"
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def presigned_put(endpoint: str, path: str, credentials: ReadOnlyCredentials, region: str, seconds: int) -> str:
    moment = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    scope = f"{moment[:8]}/{region}/s3/aws4_request"
    credential, token, key = _for_the_day(credentials, scope)
    query = (  # in the order of the names, as it is signed
        f"X-Amz-Algorithm={_ALGORITHM}&X-Amz-Credential={credential}&X-Amz-Date={moment}"
        f"&X-Amz-Expires={seconds}{token}&X-Amz-SignedHeaders=host"
    )
    url, path = urlsplit(endpoint), quote(path)
    host = url.netloc.lower().removesuffix(_DEFAULT_PORTS[url.scheme])
    request = f"PUT\n{url.path}{path}\n{query}\nhost:{host}\n\nhost\nUNSIGNED-PAYLOAD"
    signed = f"{_ALGORITHM}\n{moment}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
    return f"{endpoint}{path}?{query}&X-Amz-Signature={hmac.digest(key, signed.encode(), 'sha256').hex()}"


@lru_cache(maxsize=1)
def _for_the_day(credentials: ReadOnlyCredentials, scope: str) -> tuple[str, str, bytes]:
    """The query's credential, its token if there is one, and the signing key."""
    key = f"AWS4{credentials.secret_key}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    token = f"&X-Amz-Security-Token={quote(credentials.token, safe='')}" if credentials.token else ""
    return quote(f"{credentials.access_key}/{scope}", safe=""), token, key
