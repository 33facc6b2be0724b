"""The routes of the JSON API. Their docstrings are part of its OpenAPI document."""

import contextlib
import mimetypes
import re
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles

from ...runtime.errors import AgentError, TronoError
from . import records, schema
from .guard import Guard, refusal
from .hall import Hall
from .offers import Offer
from .table import Table

STATIC = Path(__file__).parent / "static"
API_VERSION = "1"
NOW = schema.AtPly()
UNNAMED = "the file"
FAULTS = {"missing": " is missing", "extra_forbidden": " is unknown", "json_invalid": " is not valid JSON"}

api = APIRouter(
    prefix="/api",
    responses={
        "4XX": {"model": schema.Problem, "description": "A bad request, which changed nothing"},
        "502": {"model": schema.Problem, "description": "A bot failed"},
    },
    generate_unique_id_function=lambda route: route.name,
)


def _hall(request: Request) -> Hall:
    return request.app.state.hall


TheHall = Annotated[Hall, Depends(_hall)]
Version = Annotated[int | None, Query(description="Refuse the request unless the game is at this version.")]


def _visit(hall: TheHall, game_id: str, version: Version = None) -> contextlib.AbstractContextManager[Table]:
    return hall.visit(game_id, version)


Visit = Annotated[contextlib.AbstractContextManager[Table], Depends(_visit)]


async def _body(request: Request) -> bytes:
    return await request.body()  # whatever type the client gives it


@api.get("/offers")
def list_offers(hall: TheHall) -> list[schema.Offer]:
    """The games that can be started, and their bots."""
    return [offer.view() for offer in hall.offers.values()]


@api.post("/games", status_code=201)
def start_game(hall: TheHall, request: schema.NewGame) -> schema.GameView:
    """Open a game. A bot acts only when asked to, so the client sets the pace."""
    return hall.start(request).view()


@api.get("/games/{game_id}")
def show_game(visit: Visit, ply: Annotated[int | None, Query(ge=0)] = None) -> schema.GameView:
    """The game as it is now, or as it was after `ply` actions."""
    with visit as table:
        return table.view(ply)


@api.delete("/games/{game_id}", status_code=204)
def close_game(hall: TheHall, game_id: str) -> None:
    """Forget a game."""
    hall.remove(game_id)


@api.post("/games/{game_id}/actions")
def play_action(visit: Visit, request: schema.Play) -> schema.GameView:
    """Play for the person who decides now. With `ply`, it is refused if the game is no longer there."""
    with visit as table:
        table.play(request.action, request.ply)
        return table.view()


@api.post("/games/{game_id}/bot")
def let_bot_play(visit: Visit, request: schema.AtPly = NOW) -> schema.GameView:
    """Have the bot that decides now play one action. `ply` is as for a person's action."""
    with visit as table:
        table.let_bot_play(request.ply)
        return table.view()


@api.post("/games/{game_id}/undo")
def undo(visit: Visit, request: schema.AtPly = NOW) -> schema.GameView:
    """Take back all that came after `ply`: by default, a person's last action and what followed it."""
    with visit as table:
        table.undo(request.ply)
        return table.view()


@api.post("/games/{game_id}/hint")
def get_hint(visit: Visit, request: schema.AtPly = NOW) -> schema.Hint:
    """What the game's default bot thinks of the position, now or at `ply`."""
    with visit as table:
        return table.hint(request.ply)


@api.get("/games/{game_id}/review")
def review_game(visit: Visit) -> schema.Review:
    """White's chance of winning at each ply, and the blunders, as the game's default bot judges them."""
    with visit as table:
        game = table.version, table.positions[:], table.history[:]
    return table.reviewer.review(*game)  # which may take seconds, while the game can be looked through


@api.put("/games/{game_id}/players")
def change_players(visit: Visit, request: schema.Players) -> schema.GameView:
    """Say who plays each side from now on."""
    with visit as table:
        table.seat(request)
        return table.view()


@api.get("/games/{game_id}/record", response_class=PlainTextResponse)
def save_record(visit: Visit) -> Response:
    """The game so far, as a file for `trono replay`."""
    with visit as table:
        stem = re.sub("[^A-Za-z0-9_]+", "-", table.offer.game.name).strip("-")
        download = {"Content-Disposition": f'attachment; filename="{stem}-game.jsonl"'}
        return PlainTextResponse(table.record().to_line() + "\n", headers=download)


@api.post("/files", status_code=201)
def load_file(
    hall: TheHall,
    data: Annotated[bytes, Depends(_body)],
    name: Annotated[str, Query(max_length=1024)] = UNNAMED,
    number: Annotated[int | None, Query(ge=1)] = None,
) -> schema.Loaded:
    """Check a game of the record file in the body, and open it at its start, with its bots seated."""
    return records.load(hall, data, name, number)


@api.get("/games/{game_id}/file")
def list_file(visit: Visit) -> list[schema.Heading]:
    """The games of the file that this one was loaded from."""
    with visit as table:
        return [schema.Heading.model_validate(entry, from_attributes=True) for entry in table.entries]


@api.post("/games/{game_id}/file", status_code=201)
def pick_from_file(hall: TheHall, visit: Visit, request: schema.Pick) -> schema.Loaded:
    """Open another game of that file, beside this one."""
    with visit as table:
        if not table.file:
            raise HTTPException(409, "this game was not loaded from a file")
    return records.pick(hall, table.entries, table.file.name, request.number)


def create_app(offers: Sequence[Offer], seed: int | None = None, host: str = "127.0.0.1") -> FastAPI:
    """The page and its API. It closes the bots when it stops."""

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with contextlib.closing(app.state.hall):
            yield

    # FastAPI's own pages about the API would load their scripts from the internet.
    app = FastAPI(title="Trono", version=API_VERSION, docs_url=None, redoc_url=None, lifespan=lifespan)
    app.state.hall = Hall(offers, seed)
    app.add_middleware(Guard, host=host)
    app.add_exception_handler(TronoError, _explain)
    app.add_exception_handler(RequestValidationError, _explain)
    app.include_router(api)
    app.add_api_route("/", lambda: FileResponse(STATIC / "index.html"), include_in_schema=False)
    # Windows may give scripts another type, and browsers then refuse them as modules.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", StaticFiles(directory=STATIC))
    return app


def _explain(request: Request, error: Exception) -> Response:
    if not isinstance(error, RequestValidationError):
        return refusal(502 if isinstance(error, AgentError) else 400, str(error))
    return refusal(422, "; ".join(map(_in_words, error.errors()[:5])))


def _in_words(fault: dict) -> str:
    field = next(
        (f"the field {part[:100]!r}" for part in fault["loc"][1:2] if isinstance(part, str)), "the body"
    )
    _, should, rule = fault["msg"].partition(" should ")
    return field + FAULTS.get(fault["type"], should + rule or f": {fault['msg']}")
