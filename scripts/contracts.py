"""An import rule that import-linter's own contract types cannot express."""

from typing import Any

from importlinter import Contract, ContractCheck, output

_MODES = {"async": "async", "asyncio": "async", "sync": "blocking", "threads": "blocking"}


def _mode(module: str) -> str | None:
    return _MODES.get(module.rpartition("_")[2])


class TwinsContract(Contract):
    """A private module imports a twin only if it is a twin of the same mode itself."""

    def check(self, graph: Any, verbose: bool, **kwargs: Any) -> ContractCheck:
        broken = [
            f"{module} -> {imported}"
            for module in sorted(graph.modules)
            if module.startswith("astromesh_adk._")
            for imported in sorted(graph.find_modules_directly_imported_by(module))
            if imported.startswith("astromesh_adk._")
            and _mode(imported) not in (None, _mode(module))
        ]
        return ContractCheck(kept=not broken, metadata={"broken": broken})

    def render_broken_contract(self, check: ContractCheck) -> None:
        for line in check.metadata["broken"]:
            output.print_error(line)
