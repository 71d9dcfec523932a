"""`ooo lineage`."""

from datetime import UTC, datetime

from ....kernel.context import Context, Result
from ....kernel.errors import BadInput
from ....kernel.seed.differences import describe_differences, differences
from ....kernel.store.ids import new_id
from ....kernel.text import counted, one_line
from ....kernel.tree.records import RUNS
from ...run.delivery.folder import transactions_of
from ..convergence import similarity
from ..events import Rewound
from ..generations import Generation
from ..report import lineage_json
from ..state import LINEAGES, Lineage
from .rewinding import take_back


async def status(context: Context, *, lineage: str | None) -> Result:
    store = context.store
    if lineage:
        state = await LINEAGES.load(store, await LINEAGES.resolve(context, lineage))
        return Result(lineage_json(state), _describe(state))
    every = [await LINEAGES.load(store, id) for id in await LINEAGES.ids(store)]
    text = "\n".join(map(_summary, every)) or "No lineages yet. Start one: ooo evolve seed.yaml"
    return Result([lineage_json(each) for each in every], text)


async def rewind(context: Context, *, lineage: str, generation: int, no_apply: bool) -> Result:
    id = await LINEAGES.resolve(context, lineage)
    async with LINEAGES.resume(context.store, id) as journal:
        state = journal.state
        if generation > len(state.generations):
            raise BadInput(f"{id} has {counted(len(state.generations), 'generation')}.")
        await transactions_of(context).settle_all()
        paths = [] if no_apply else await take_back(context, state, generation)
        wanted = state.but(generations=state.generations[:generation]).last_run
        run = await RUNS.load(context.store, wanted) if wanted else None
        is_applied = run is not None and run.applied == run.head
        rewound = Rewound(
            lineage_id=id,
            from_generation=len(state.generations),
            to_generation=generation,
            rewind_event_id=new_id("rewind"),
            rewind_occurred_at=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            in_folder=state.in_folder if no_apply else wanted if is_applied else None,
        )
        await journal.record(rewound)
    facts = rewound.model_dump(exclude={"in_folder"})
    await context.announce_rewind(facts)
    seed_path = str(state.generations[generation - 1].seed_path)
    lines = [
        f"{id} is back at generation {generation}. Later ones are set aside, with their runs.",
        f"Changed {counted(len(paths), 'file')} in {state.project.folder}. The Seed: {seed_path}",
    ]
    if run and not is_applied and run.offered != run.base:
        lines.append(f"Its work is not applied. To take it: ooo apply {run.id}")
    return Result(facts | {"seed_path": seed_path, "files": paths}, "\n".join(lines))


def _summary(lineage: Lineage) -> str:
    count = counted(len(lineage.generations), "generation")
    return (
        f"{lineage.id}  {lineage.status:<9}  {count:<14}  {one_line(lineage.users_seed.goal, 50)}"
    )


def _describe(lineage: Lineage) -> str:
    lines = [_summary(lineage)]
    for parent, each in zip([None, *lineage.generations], lineage.generations, strict=False):
        lines += ["", _headline(each), f"  Seed: {each.seed_path}"]
        if parent:
            lines.append(f"  Ontology similarity: {similarity(parent.seed, each.seed):g}")
            changes = describe_differences(differences(parent.seed, each.seed))
            lines += [f"  {line}" for line in changes.splitlines()]
        lines += [
            f"  Left out, because you did not accept it: {change}" for change in each.withheld
        ]
    if lineage.pending:
        lines += ["", f"Generation {lineage.pending.number} has not finished."]
    if lineage.set_aside:
        lines += ["", "Set aside by a rewind:", *(f"  {_headline(e)}" for e in lineage.set_aside)]
    return "\n".join([*lines, "", f"In all: {lineage.spent_besides().describe()}."])


def _headline(generation: Generation) -> str:
    outcome, result = generation.outcome, "not run"
    if outcome:
        result = f"{len(outcome.passed)} of {len(outcome.statuses)} passed in {generation.run_id}"
    ending = f"{generation.action}. {generation.reason}".strip()
    return f"Generation {generation.number}: {result}; {ending}"
