"""Which of a module's tests are about our names, read from its syntax tree."""

import ast
import inspect
import re
from collections import defaultdict

PRIVATE = re.compile(r"_[^_]")


def public_tests(module, ours):
    """Name the tests, as `function` or `Class.method`, that use one of `ours` and nothing private."""
    definitions, tests = defaultdict(list), {}
    for statement in ast.parse(inspect.getsource(module)).body:
        in_class = isinstance(statement, ast.ClassDef)
        for node in statement.body if in_class else [statement]:
            if isinstance(node, ast.FunctionDef):
                definitions[node.name].append(node)
                if node.name.startswith("test"):
                    tests[f"{statement.name}.{node.name}" if in_class else node.name] = node
    used = {name: _words(test, definitions) for name, test in tests.items()}
    return {
        name
        for name, (names, attributes) in used.items()
        if names & ours and not any(map(PRIVATE.match, (names | attributes) - definitions.keys()))
    }


def _words(test, definitions):
    """The global names and the attributes in a test, its decorators and the helpers that it reaches."""
    names, attributes, reached = set(), set(), [test]
    for function in reached:
        nodes = list(ast.walk(function))
        variables = [node for node in nodes if isinstance(node, ast.Name)]
        local = {node.id for node in variables if isinstance(node.ctx, ast.Store)}
        local |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        local |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        names |= {node.id for node in variables} - local
        dotted = [node for node in nodes if isinstance(node, ast.Attribute)]
        attributes |= {node.attr for node in dotted}
        names |= {node.attr for node in dotted if getattr(node.value, "id", "") == "neighbors"}
        helpers = (node for word in names | attributes for node in definitions.get(word, ()))
        reached += [node for node in helpers if node not in reached]
    return names, attributes
