"""The routes of the JSON API. Their docstrings are part of its OpenAPI document."""

import contextlib
import mimetypes
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles

from ...runtime.errors import AgentError, TronoError
from . import records, schema
from .guard import Guard, refusal
from .hall import Hall
from .offers import Offer

STATIC = Path(__file__).parent / "static"
API_VERSION = "1"
NOW = schema.AtPly()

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


@api.get("/offers")
def list_offers(hall: TheHall) -> list[schema.Offer]:
    """The games that can be started, and their bots."""
    return [offer.view() for offer in hall.offers.values()]


@api.post("/games", status_code=201)
def start_game(hall: TheHall, request: schema.NewGame) -> schema.GameView:
    """Open a game. A bot acts only when asked to, so the client sets the pace."""
    return hall.start(request).view()


@api.get("/games/{game_id}")
def show_game(hall: TheHall, game_id: str, ply: Annotated[int | None, Query(ge=0)] = None) -> schema.GameView:
    """The game as it is now, or as it was after `ply` actions."""
    with hall.visit(game_id) as table:
        return table.view(ply)


@api.delete("/games/{game_id}", status_code=204)
def close_game(hall: TheHall, game_id: str) -> None:
    """Forget a game."""
    hall.remove(game_id)


@api.post("/games/{game_id}/actions")
def play_action(hall: TheHall, game_id: str, request: schema.Play) -> schema.GameView:
    """Play for the person who decides now. With `ply`, it is refused if the game is no longer there."""
    with hall.visit(game_id) as table:
        table.play(request.action, request.ply)
        return table.view()


@api.post("/games/{game_id}/bot")
def let_bot_play(hall: TheHall, game_id: str, request: schema.AtPly = NOW) -> schema.GameView:
    """Have the bot that decides now play one action. `ply` is as for a person's action."""
    with hall.visit(game_id) as table:
        table.let_bot_play(request.ply)
        return table.view()


@api.post("/games/{game_id}/undo")
def undo(hall: TheHall, game_id: str, request: schema.AtPly = NOW) -> schema.GameView:
    """Take back all that came after `ply`: by default, a person's last action and what followed it."""
    with hall.visit(game_id) as table:
        table.undo(request.ply)
        return table.view()


@api.post("/games/{game_id}/hint")
def get_hint(hall: TheHall, game_id: str, request: schema.AtPly = NOW) -> schema.Hint:
    """What the game's default bot thinks of the position, now or at `ply`."""
    with hall.visit(game_id) as table:
        return table.hint(request.ply)


@api.put("/games/{game_id}/players")
def change_players(hall: TheHall, game_id: str, request: schema.Players) -> schema.GameView:
    """Say who plays each side from now on."""
    with hall.visit(game_id) as table:
        table.seat(request)
        return table.view()


@api.get("/games/{game_id}/record", response_class=PlainTextResponse)
def save_record(hall: TheHall, game_id: str) -> Response:
    """The game so far, as a file for `trono replay`."""
    with hall.visit(game_id) as table:
        download = {"Content-Disposition": f'attachment; filename="{table.offer.game.name}-game.jsonl"'}
        return PlainTextResponse(records.save(table), headers=download)


@api.post("/records", status_code=201)
def load_record(hall: TheHall, request: schema.Upload) -> schema.Loaded:
    """Check a recorded game, and open it with people on both sides. The answer shows its start."""
    table, count = records.load(hall, request.text, request.number)
    return schema.Loaded(**dict(hall.admit(table).view(0)), games_in_file=count)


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
    causes = (f"{'.'.join(map(str, fault['loc']))[:100]}: {fault['msg']}" for fault in error.errors()[:5])
    return refusal(422, "; ".join(causes))
