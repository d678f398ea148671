"""`linsep models` and `linsep sql`."""

from itertools import islice
from typing import Annotated, Literal

import typer

from linsep.cli.console import ExitCode, escape_unprintable, exit_with_error, print_json, print_lines, print_text
from linsep.cli.flags import AsJson, Fields, ModelName
from linsep.cli.service import open_client
lazy from linsep.cli import summaries
lazy from linsep.schemas.catalog import AliasMove

app = typer.Typer(rich_markup_mode=None)
AliasName = Annotated[str, typer.Argument(metavar="NAME", help="The alias.")]


@app.callback(invoke_without_command=True)
def list_models(
    context: typer.Context,
    as_json: AsJson = False,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="List only the newest.")] = None,
) -> None:
    """List the stored models, or show, name or delete one."""
    if context.invoked_subcommand is None:
        with open_client() as client:
            models = list(islice(client.models(), limit))
            model_ids = client.aliases()
        if as_json:
            print_json([summary.model_dump(mode="json") for summary in models])
        else:
            print_lines(summaries.format_model_list(models, model_ids))


@app.command("show")
def show_model(context: typer.Context, model: ModelName, as_json: AsJson = False, fields: Fields = None) -> None:
    """Show a model. With --json, this exports it."""
    with open_client() as client:
        if fields is not None:
            print_json(client.get_model(model, fields=fields))
            return
        document = client.get_model(model)
    summaries.print_model(document, as_json or bool(context.parent and context.parent.params["as_json"]))


def sql(
    model: ModelName,
    unknown: Annotated[
        Literal["error", "average", "skip"] | None,
        typer.Option(help="As for predict, and by default the model's. error and skip both give NULL."),
    ] = None,
    dialect: Annotated[
        Literal["sqlite", "postgres", "duckdb"] | None, typer.Option(help="By default, SQL that works in all three.")
    ] = None,
) -> None:
    """Print the score of a two-class model as one SQL expression."""
    with open_client() as client:
        print_text(client.sql(model, unknown=unknown, dialect=dialect))


@app.command("delete")
def delete_models(names: Annotated[list[str], typer.Argument(metavar="MODEL...", help="The models' ids.")]) -> None:
    """Delete models. One that an alias points to is refused."""
    with open_client() as client:
        for name in names:
            client.delete_model(name)
            print_lines([f"Deleted {name}."])


@app.command("alias")
def set_alias(
    name: AliasName,
    model: ModelName,
    if_match: Annotated[
        str | None, typer.Option(metavar="MODEL_ID", help="Move it only if it now points to this model.")
    ] = None,
) -> None:
    """Point an alias to a model."""
    with open_client() as client:
        print_lines(_format_alias_move(name, client.move_alias(name, model, if_match=if_match)))


@app.command("history")
def list_alias_history(name: AliasName, as_json: AsJson = False) -> None:
    """List the models that an alias has pointed to, newest first."""
    with open_client() as client:
        history = client.alias_history(name)
    if as_json:
        print_json([entry.model_dump(mode="json") for entry in history])
    else:
        print_lines(f"{entry.created_at.astimezone():%Y-%m-%d %H:%M:%S}  {entry.model_id}" for entry in history)


@app.command("rollback")
def roll_back_alias(name: AliasName) -> None:
    """Point an alias to the model that it pointed to before. A second rollback undoes the first."""
    with open_client() as client:
        current, *earlier = client.alias_history(name)
        if not earlier:
            exit_with_error(ExitCode.BAD_INPUT, f"{name} has pointed to no other model than {current.model_id}.")
        print_lines(_format_alias_move(name, client.move_alias(name, earlier[0].model_id, if_match=current.model_id)))


def _format_alias_move(name: str, move: AliasMove) -> list[str]:
    has_moved = move.previous_model_id not in (None, move.model_id)
    previous = f" It pointed to {move.previous_model_id}." if has_moved else ""
    return [f"{name} points to {move.model_id}.{previous}", *(escape_unprintable(note.message) for note in move.notes)]


@app.command("aliases")
def list_aliases(as_json: AsJson = False) -> None:
    """List the aliases."""
    with open_client() as client:
        model_ids = client.aliases()
    if as_json:
        print_json(model_ids)
    else:
        print_lines(f"{name} points to {model_id}." for name, model_id in model_ids.items())


@app.command("unalias")
def delete_alias(name: AliasName) -> None:
    """Remove an alias and its history. Its model stays."""
    with open_client() as client:
        client.delete_alias(name)
    print_lines([f"Removed {name}."])
