from skillyard import File, SkillContext, SkillResult, ok, skill


@skill(risk="high")
def count_lines_held(ctx: SkillContext, table: File) -> SkillResult:
    """Counts the lines of a file, once approved."""
    lines = table.text().splitlines()
    return ok({"name": table.name, "lines": len(lines)}, files=[File("last.txt", lines[-1])])
