import struct
import zlib

from skillyard import File, ok


def execute(ctx):
    table = "".join(f"{n:07},{n % 97:07}\n" for n in range(500_000))
    odd = File('50% "é" <b>#1?.html', "<script>alert(1)</script>")
    return ok({"rows": 500_000}, files=[File("sales.csv", table), File("chart.png", _png()), odd])


def _png():
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"\0\0")) + chunk(b"IEND", b"")
