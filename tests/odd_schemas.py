"""Seeded tools and schemas, mostly valid, made of what real servers list and clients have choked on."""

NAMES = ["a", "b", "id", "type", "ids[]", "$top", "$ref", "a b", "größe", "名前", "", "x" * 70, "cut\ud83d", "~/"]
PATTERNS = [r"^\d+$", "^a", r"\-\_", "(?i)a", "^(?!a)", r"\p{L}", "(?P<n>a)", r"[\w-.]", "a{", "a]", r"\Aa\z", "a*+"]
DRAFTS = [f"http://json-schema.org/draft-0{n}/schema#" for n in (4, 6, 7)] + [
    f"https://json-schema.org/draft/{year}/schema" for year in ("2019-09", "2020-12")
]
REFERENCES = ["#/$defs/one", "#/definitions/two", "#/$defs/one", "#/definitions/two", "#/properties/a", "#"]
TYPES = ["object", "array", "string", "integer", "number", "boolean", "null"]
JUNK = [None, True, False, 0, -1.5, float("inf"), "", "sometimes", "\ude00", [], [1, 1], {}, {"$id": "x"}, "#/no"]
KEYWORDS = [
    *("type", "required", "properties", "items", "enum", "$ref", "$id", "id", "$anchor", "$schema", "$async", "title"),
    *("nullable", "format", "exclusiveMinimum", "formatMinimum", "discriminator", "x-mcp-header", "$dynamicRef"),
]


def schema(random, depth=3):
    def inner():
        return schema(random, depth - 1) if random.random() < 0.93 else random.random() < 0.7

    def several():
        return [inner() for _ in range(random.randint(1, 3))]

    plain = [
        lambda: {"type": random.choice(TYPES)},
        lambda: {"type": random.sample(TYPES, 2)},
        lambda: {"type": random.choice(TYPES), "x-mcp-header": random.choice(["Zone", "zone", "a b"])},
        lambda: {"pattern": random.choice(PATTERNS[:2] * 4 + PATTERNS)},
        lambda: {"$ref": random.choice(REFERENCES)},
        lambda: {"required": random.sample(NAMES, 2)},
        lambda: {"enum": random.sample(["a", 1, None, [], {}], random.randint(0, 2))},
        lambda: {"nullable": random.random() < 0.5, "default": random.choice(JUNK)},
        lambda: {"minimum": 1, "format": random.choice(["date", "int32", "odd"])},
    ]
    nested = [
        lambda: {"type": "object", "properties": {name: inner() for name in random.sample(NAMES, 3)}},
        lambda: {"type": "array", random.choice(["items", "contains", "unevaluatedItems"]): inner()},
        lambda: {"prefixItems": several(), "items": inner()},
        lambda: {random.choice(["oneOf", "anyOf", "allOf"]): several()},
        lambda: {random.choice(["not", "additionalProperties", "unevaluatedProperties"]): inner()},
        lambda: {"if": inner(), "then": inner()},
        lambda: {"patternProperties": {random.choice(PATTERNS[:6]): inner()}, "additionalProperties": False},
    ]
    made = {}
    for make in random.sample(plain + nested * 2 if depth > 0 else plain, 2):
        made |= make()
    return made | ({random.choice(KEYWORDS): random.choice(JUNK)} if random.random() < 0.02 else {})


def document(random):
    made = schema(random, 2) | {"$defs": {"one": schema(random, 1)}, "definitions": {"two": schema(random, 0)}}
    made |= {"type": "object"} if random.random() < 0.9 else {}
    if isinstance(properties := made.setdefault("properties", {}), dict):
        made["properties"] = {"a": schema(random, 1)} | properties
    made |= {"$id": "https://example.com/same"} if random.random() < 0.2 else {}
    return made | ({"$schema": random.choice(DRAFTS)} if random.random() < 0.4 else {})


def chain(length):
    """A schema whose definitions each refer to the next."""
    links = {f"d{n}": {"properties": {"a": {"$ref": f"#/$defs/d{n + 1}"}}} for n in range(1, length)}
    return {"type": "object", "properties": {"a": {"$ref": "#/$defs/d1"}}, "$defs": links | {f"d{length}": {}}}


def tool(random, number):
    hints = ["title", "readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint", "other"]
    made = {
        "name": f"{random.choice(NAMES)}{number}",
        "inputSchema": document(random),
        "outputSchema": document(random),
        "annotations": {hint: random.choice(JUNK) for hint in random.sample(hints, 3)},
        **{key: random.choice(JUNK) for key in random.sample(["title", "description", "icons", "execution"], 2)},
    }
    return made | ({random.choice(list(made)): random.choice(JUNK)} if random.random() < 0.1 else {})
