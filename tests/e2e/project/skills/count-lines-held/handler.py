from skillyard import File, ok


def execute(ctx):
    table = ctx.input["table"]
    lines = table.text().splitlines()
    return ok({"name": table.name, "lines": len(lines)}, files=[File("last.txt", lines[-1])])
