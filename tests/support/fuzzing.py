"""Seeded damage to files."""

PIECES = [
    *(each.encode() for each in "\"',;:\t\n\r[]{}=#\\/. -0"),
    *(
        b"null",
        b"1e999",
        b"9" * 30,
        b"[" * 1200,
        b"\0",
        b"\xff\xfe",
        b"\\ud800",
        b"\\u0000",
        b"true",
        b"[]",
        b"{}",
    ),
    *(b"id", b"caption", b"split", b"test", b"-->", "²é猫".encode()),
]


def flipped_or_cut(data, random):
    at = random.randrange(len(data))
    if random.random() < 0.3:
        return data[:at]
    return data[:at] + bytes([data[at] ^ 1 << random.randrange(8)]) + data[at + 1 :]


def mangled(data, random):
    for _ in range(random.randint(1, 4)):
        start, other = (random.randrange(len(data) + 1) for _ in range(2))
        end = start + random.choice([0, 0, 1, 3, 12, 60])
        middle = random.choice([b"", random.choice(PIECES), data[other : other + random.randrange(40)]])
        data = (
            data[:start] + middle + data[end:]
            if random.random() < 0.7
            else flipped_or_cut(data or b" ", random)
        )
    return data
