"""What a team is, apart from where its members run."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

from astromesh_adk._agent.callbacks import Callbacks
from astromesh_adk._agent.definition import AgentTool, Definition, tools_of
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._tools.tool import Tool
from astromesh_adk.exceptions import ConfigurationError, RemoteError, RemoteTimeoutError

TeamPattern: TypeAlias = Literal["pipeline", "parallel", "supervisor", "swarm"]
"""How a team's members share the work."""

_ARGUMENTS = {
    "pipeline": ("agents",),
    "parallel": ("agents",),
    "supervisor": ("supervisor", "workers"),
    "swarm": ("agents", "entry_agent"),
}


class Team(Definition):
    """A team's fields.

    Attributes:
        members: The agents and teams in it, in order. A lead comes first.
    """

    members: tuple[Definition, ...]

    def __init__(
        self,
        name: str,
        pattern: TeamPattern,
        agents: Iterable[Definition] | None = None,
        supervisor: Definition | None = None,
        workers: Iterable[Definition] | None = None,
        entry_agent: Definition | None = None,
        *,
        description: str = "",
        output_type: type[Any] | None = None,
        callbacks: Callbacks | Sequence[Callbacks] | None = None,
    ) -> None:
        if not isinstance(pattern, str) or pattern not in _ARGUMENTS:
            raise ConfigurationError(f"pattern must be one of {list(_ARGUMENTS)}, not {pattern!r}")
        given = {
            "agents": agents,
            "supervisor": supervisor,
            "workers": workers,
            "entry_agent": entry_agent,
        }
        taken = _ARGUMENTS[pattern]
        if unused := [key for key, value in given.items() if value and key not in taken]:
            raise ConfigurationError(
                f"A {pattern} team takes {' and '.join(taken)}, and would ignore {unused[0]}"
            )
        super().__init__(
            name, output_type=output_type, description=description, callbacks=callbacks
        )
        self.pattern = pattern
        if pattern == "supervisor":
            self.members = _led(_member(supervisor, "supervisor"), _members(workers, "workers"))
        elif pattern == "swarm":
            listed = _members(agents, "agents")
            entry = _member(entry_agent or listed[0], "entry_agent")
            self.members = _led(entry, [member for member in listed if member is not entry])
        else:
            self.members = tuple(_members(agents, "agents"))
        types = [self.members[index].output_type for index in writers(self)]
        if self.output_type is None and types and all(each == types[0] for each in types):
            self.output_type = types[0]

    @property
    def agents(self) -> list[Definition]:
        """The members of a pipeline, a parallel team or a swarm."""
        return [] if self.supervisor else list(self.members)

    @property
    def supervisor(self) -> Definition | None:
        """The lead of a supervisor team."""
        return self.members[0] if self.pattern == "supervisor" else None

    @property
    def workers(self) -> list[Definition]:
        """The members that a supervisor can ask."""
        return list(self.members[1:]) if self.supervisor else []

    @property
    def entry_agent(self) -> Definition | None:
        """The lead of a swarm."""
        return self.members[0] if self.pattern == "swarm" else None

    @property
    def lead(self) -> Definition | None:
        """The member whose model chooses among the others, in a supervisor or swarm team."""
        return self.supervisor or self.entry_agent


class TeamDeadline(Deadline):
    def error(self) -> RemoteError:
        return RemoteTimeoutError(f"The team did not finish within {self.seconds:g} s")


def writers(team: Team) -> Sequence[int]:
    """Returns the places of the members whose answer can be the team's."""
    places = range(len(team.members))
    by_pattern = {"pipeline": places[-1:], "supervisor": places[:1], "swarm": places}
    return by_pattern.get(team.pattern, ())


def answering_members(agent: Definition) -> set[str]:
    """Returns the names of those whose tokens, in the order of a stream, spell out the answer."""
    if not isinstance(agent, Team):
        return {agent.name}
    if agent.pattern == "parallel":
        return set()
    if agent.pattern == "swarm":
        return set().union(*map(answering_members, agent.members))
    *others, last = agent.members if agent.pattern == "pipeline" else agent.members[::-1]
    # Events carry only a name, so an agent that also speaks earlier cannot be told from itself.
    return answering_members(last).difference(*map(_names, others))


def _names(agent: Definition) -> set[str]:
    return set().union(*map(_names, agent.members)) if isinstance(agent, Team) else {agent.name}


def tools_beside(lead: Definition, for_members: Sequence[AgentTool]) -> list[Any]:
    """Returns the lead's own tools, without any `member.as_tool()` that the team's replaces."""
    given = [(tool.agent, tool.question.name) for tool in for_members]
    return [
        entry
        for entry in tools_of(lead)
        if not (isinstance(entry, AgentTool) and (entry.agent, entry.question.name) in given)
    ]


def _led(lead: Definition, others: list[Definition]) -> tuple[Definition, ...]:
    if isinstance(lead, Team):
        raise ConfigurationError(f"A team's lead needs a model, and {lead.name!r} is a team")
    if not others:
        raise ConfigurationError(f"The lead {lead.name!r} has no other member to hand over to")
    kept = tools_beside(lead, [AgentTool(member, None, None) for member in others])
    own = [entry.question if isinstance(entry, AgentTool) else entry for entry in kept]
    names = {tool.name for tool in own if isinstance(tool, Tool)}
    for member in others:
        if (name := AgentTool(member, None, None).question.name) in names:
            raise ConfigurationError(
                f"The lead {lead.name!r} would have two tools {name!r}: rename that member"
            )
        names.add(name)
    return lead, *others


def _members(given: object, argument: str) -> list[Definition]:
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
    if not listed:
        raise ConfigurationError(f"{argument} must be a list of one or more agents or teams")
    return [_member(entry, f"{argument}[{index}]") for index, entry in enumerate(listed)]


def _member(given: object, argument: str) -> Definition:
    if isinstance(given, type) and issubclass(given, Definition):
        return given()
    if not isinstance(given, Definition):
        raise ConfigurationError(f"{argument} must be an agent or a team, not {given!r:.60}")
    return given
