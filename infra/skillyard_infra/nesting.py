"""The nested stacks that hold skills and bridges, and the order in which CloudFormation deploys them."""

import jsii
from aws_cdk import Aspects, IAspect, NestedStack
from constructs import Construct, IConstruct

# Lambda takes 15 control-plane calls a second from a whole account, and stacks that deploy side by side pass that.
FUNCTIONS_AT_ONCE = 10


@jsii.implements(IAspect)
class Nesting:
    """Stacks take turns. Small ones share a turn, or a project of five skills would wait for five stacks in a row."""

    def __init__(self, scope: Construct, *, on_aws: bool) -> None:
        self._on_aws = on_aws
        self._stacks: dict[str, NestedStack] = {}
        self._functions: dict[str, list[str]] = {}
        self._handed_out: set[str] = set()
        # At synthesis, once the user's app has taken what it wants. On a leaf, so that it is visited only once.
        Aspects.of(Construct(scope, "Nesting")).add(self)

    def place(self, function: str, scope: Construct, stack: str) -> Construct:
        """The scope for a function: the nested stack with this id, or `scope` itself where the layout is flat."""
        if not self._on_aws:
            return scope
        if stack not in self._stacks:
            self._stacks[stack] = NestedStack(scope, stack, suppress_template_indentation=True)
        self._functions.setdefault(stack, []).append(function)
        return self._stacks[stack]

    def hand_out(self, function: str) -> None:
        """Puts its stack in the last turn. An app may tie such stacks in any order, and ours could close a cycle."""
        self._handed_out |= {stack for stack, functions in self._functions.items() if function in functions}

    def visit(self, node: IConstruct) -> None:
        turns = self._turns()
        for earlier, later in zip(turns, [*turns[1:], sorted(self._handed_out)], strict=False):
            for stack in later:
                for other in earlier:
                    self._stacks[stack].add_stack_dependency(self._stacks[other])

    def _turns(self) -> list[list[str]]:
        turns: list[list[str]] = []
        room = 0
        for stack in sorted(self._stacks.keys() - self._handed_out):
            if (size := len(self._functions[stack])) > room:
                turns.append([])
                room = FUNCTIONS_AT_ONCE
            turns[-1].append(stack)
            room -= size
        return turns
