"""The report's page, in browsers."""

import json
import re

import pytest

from trono.arena import match, rate
from trono.envs import load_game
from trono.tests.arena.conftest import Sloppy

pytest_plugins = ["trono.tests.browsers"]

MARKUP = '</script><img src=x onerror="document.title=1">$facts'
SWEEP = [
    f"checkpoints/sweep-quick/gamma={g},learning_rate=0.001,n_epochs=4/seed-{s}"
    for g in (0.9, 1)
    for s in range(4)
]
FOREIGN = [
    "強化学習エージェントの学習率が高い長い名前の実験その一",
    "強化学習エージェントの学習率が低い長い名前の実験その一",
    "👩‍🔬" * 30,
]
PHONE = (390, 720)

# The height of the smallest text, and whatever sticks out of its card with no way to scroll there.
LEGIBILITY = """() => {
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  const [heights, spills, range] = [[], [], new Range()];
  while (walker.nextNode()) {
    const parent = walker.currentNode.parentElement;
    range.selectNode(walker.currentNode);
    const box = range.getBoundingClientRect();
    if (!box.width || parent.closest("select, title")) continue;
    heights.push(box.height);
    const card = parent.closest("section, .tile, main").getBoundingClientRect();
    const outside = box.right > card.right || box.left < card.left;
    if (outside && !parent.closest(".scroll")) spills.push(parent.textContent);
  }
  return [Math.min(...heights), spills, document.documentElement.scrollWidth <= innerWidth];
}"""


@pytest.fixture
def open_page(visit):
    def opened(path, *how):
        page = visit(path.as_uri(), *how)
        page.wait_for_function(
            "() => [...document.querySelectorAll('.chart svg')].every((s) => s.firstChild)"
        )
        assert not re.search("NaN|undefined|Infinity|null", page.inner_html("main"))
        return page

    return opened


@pytest.fixture(scope="module")
def tournament(tmp_path_factory):
    """Thirteen agents with awkward names. It gives the page's path, and the standings."""
    agents = [Sloppy(load_game("throne"), 0.06 * place, 1000 * (12 - place)) for place in range(12)]
    for agent, name in zip(agents, [MARKUP, *SWEEP, *FOREIGN], strict=True):
        agent.label = name
    agents[0].run = MARKUP
    path = tmp_path_factory.mktemp("report") / "report.html"
    groups = {MARKUP: ["*gamma=1*"], "other": ["*gamma=0.9*"]}
    return path, rate([*agents, "random"], games=4, groups=groups, report=path, judge="greedy")


def facts_in(path):
    return json.loads(re.search('id="facts">(.*?)</script>', path.read_text("utf-8"))[1])


def titles(page, selector):
    return page.eval_on_selector_all(selector, "(all) => all.map((one) => one.title)")


def test_a_tournaments_page(open_page, tournament):
    path, standings = tournament
    page, ratings = open_page(path), standings.ratings
    assert titles(page, "#ratings tbody .name") == [row.agent for row in ratings]
    assert MARKUP in titles(page, "#groups .name")
    best = page.locator("#ratings tbody tr").first
    assert best.locator("b").inner_text().rstrip("*") == f"+{ratings[0].elo:.0f}"
    assert f"{ratings[0].score:.1%}\t{ratings[0].raw_score:.1%}" in best.inner_text()
    assert (page.locator("img").count(), page.title()) == (0, "A tournament of 13 agents · Trono")
    assert [page.locator(part).count() for part in ("#training .band", ".cell", "#endings tbody tr")] == [
        2,
        156,
        13,
    ]
    assert page.locator("#strategy .map").count() == 2 * page.locator("#strategy .scale").count() > 0
    is_clear = standings.chance_better(ratings[0].agent, ratings[1].agent) > 0.975
    lead = page.inner_text(".tile:has-text('Its lead') strong")
    assert lead == ("Significant" if is_clear else "Not significant")
    assert "Above next is the chance" in page.inner_text("#ratings .key")

    before = page.inner_text("#strategy .columns")
    page.select_option("#strategy select[aria-label=Beside]", index=9)
    assert page.inner_text("#strategy .columns") != before
    assert f"{standings.chance_better(ratings[0].agent, ratings[9].agent):.1%}" in page.inner_text(
        "#strategy .verdict"
    )
    page.select_option("#cross-table select", label="The chance that the row is stronger")
    assert f"{ratings[9].agent} is stronger than {ratings[2].agent}: " in "\n".join(titles(page, ".cell"))

    page.select_option("#games select", index=1)
    game = facts_in(path)["shown"][1]
    page.get_by_label("Forward").click()
    page.keyboard.press("ArrowRight")
    assert f"2 of {len(game['actions'])}: {game['actions'][1]}" in page.inner_text("#games dl")
    page.get_by_label("End", exact=True).click()
    assert page.inner_text("#games h3").lower() == game["result"]
    assert page.locator(".piece").count() == 64 - game["frames"][-1]["board"].count(game["empty"])


def test_on_a_phone_text_is_legible_and_long_names_stay_apart_and_inside(open_page, tournament, browser):
    page = open_page(tournament[0], browser, PHONE)
    smallest, spills, fits = page.evaluate(LEGIBILITY)
    assert (smallest >= 10, spills, fits) == (True, [], True)
    for names in ("#ratings td .name", "#cross-table .row .name", "#strategy select >> nth=0 >> option"):
        assert len(set(page.locator(names).all_text_contents())) == 13
    interval = page.locator("#ratings td:nth-child(3)").first.bounding_box()
    assert interval["x"] + interval["width"] < PHONE[0]


def test_after_back_the_menus_and_their_panels_agree(open_page, tournament, browser):
    path = tournament[0]
    page = open_page(path, browser)
    page.select_option("#strategy select[aria-label=Agent]", index=5)
    page.select_option("#games select", index=2)
    chosen = [page.inner_text(part) for part in ("#differences", "#games dl")]
    # This keeps Firefox from keeping the page alive, in which case nothing could fall out of step.
    page.evaluate("addEventListener('unload', () => {})")
    page.goto(f"{path.as_uri()}?next")
    for back in (page.go_back, page.reload):
        back()
        menus = "#strategy select, #games select"
        assert page.eval_on_selector_all(menus, "(all) => all.map((one) => one.selectedIndex)") == [5, 1, 2]
        assert [page.inner_text(part) for part in ("#differences", "#games dl")] == chosen


def test_the_arrow_keys_step_wherever_the_focus_is(open_page, tournament, browser):
    page = open_page(tournament[0], browser)
    for step, focused in enumerate(("body", "#games select", "#games input"), start=1):
        page.focus(focused)
        page.keyboard.press("ArrowRight")
        assert page.inner_text("#games dd >> nth=0").startswith(f"{step} of ")
    assert page.eval_on_selector("#games select", "(menu) => menu.selectedIndex") == 0


def test_a_matchs_page_agrees_with_its_result_and_jumps_to_blunders(open_page, sloppy, tmp_path):
    result = match(sloppy(0.5), sloppy(0.35), games=40, judge="greedy", report=tmp_path / "report.html")
    page = open_page(tmp_path / "report.html")
    chance, tiles = re.search(r"is better: (\S+%)", str(result))[1], page.inner_text(".tiles")
    assert {chance, f"{result.score:.1%}", f"{result.raw_score:.1%}"} <= set(tiles.split())
    assert re.search(r"\S+%$", page.inner_text("#ratings tbody tr >> nth=0"))[0] in (
        chance,
        f"{1 - result.chance_better:.1%}",
    )
    leading = dict.fromkeys((row["colour"], row["habit"]) for row in result.tables["differences"])
    assert page.locator("#differences b").all_text_contents() == [habit for _, habit in leading][:8]

    blunders = [row for row in result.tables["decisions"] if row["blunder"]]
    page.select_option("#games select", index=blunders[0]["game"])
    page.get_by_label("Next blunder").click()
    shown = page.inner_text("#games dl")
    assert f"{blunders[0]['ply'] + 1} of " in shown
    assert f"{blunders[0]['best']}, by {100 * blunders[0]['loss']:.1f} points" in shown
    assert page.locator("circle.blunder").count() == sum(
        row["game"] == blunders[0]["game"] for row in blunders
    )


def test_a_clean_sweep_keeps_its_star_everywhere(open_page, tmp_path):
    groups = {"good": ["greedy", "twin=greedy"], "bad": ["random", "other=random"]}
    rate(["random"], game="chess", games=2, groups=groups, report=tmp_path / "report.html", judge="greedy")
    page = open_page(tmp_path / "report.html")
    for figure in (".tile strong", "#ratings td b", "#groups td b", "#groups table >> nth=1 >> b"):
        assert "*" in page.locator(figure).first.inner_text()


def test_a_chess_matchs_page(open_page, tmp_path):
    (book := tmp_path / "book.epd").write_text("rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq -\n")
    match("greedy", "random", game="chess", games=2, openings=book, report=tmp_path / "report.html")
    page = open_page(tmp_path / "report.html")
    assert page.inner_text("h1") == "greedy against random"
    assert page.locator(".piece").count() == 32
    assert "as champion sees them" in page.inner_text("#games .about")
    assert page.locator(".moves button").last.inner_text().endswith("#")
    assert re.search(r"4P3.*\s100\.0%", page.inner_text("#openings tbody"), re.DOTALL)
    assert "PASSED PAWNS" in page.inner_text("#strategy")


def test_a_ladder_with_nothing_left_to_play_still_shows_strategies(open_page, tmp_path):
    files = {"ladder": tmp_path / "ladder.db", "report": tmp_path / "report.html"}
    for _ in range(2):
        table = rate(["greedy", "random"], rules={"max_turns": 4}, games=10, **files)
    seats = {(row["agent"], row["colour"]): row["games"] for row in table.tables["habits"]}
    assert (table.games, table.new_games, list(seats.values())) == (10, 0, [5] * 4)
    rate(**files)
    assert "A ladder keeps no moves" in open_page(files["report"]).inner_text("#strategy")


def test_a_name_never_breaks_in_a_number_and_a_difference_can_be_seen(open_page, tournament):
    page = open_page(tournament[0], "chromium", (320, 568))
    broken = """() => {
      const [found, range] = [[], new Range()];
      for (const name of document.querySelectorAll("td .name")) {
        const walker = document.createTreeWalker(name, NodeFilter.SHOW_TEXT);
        while (walker.nextNode()) for (const number of walker.currentNode.data.matchAll(/[0-9][0-9.]+/g)) {
          range.setStart(walker.currentNode, number.index);
          range.setEnd(walker.currentNode, number.index + number[0].length);
          found.push(new Set([...range.getClientRects()].map((box) => box.top)).size > 1);
        }
      }
      return found;
    }"""
    assert set(page.evaluate(broken)) == {False}
    page.evaluate("""tables.habits.forEach((row, place) => {
      if (row.kind === "action") Object.assign(row, { mean: place * 1e-9, sd: 0 });
    })""")
    page.select_option("#strategy select >> nth=1", index=2)
    shown = page.locator("#differences .meter").all_inner_texts()
    assert shown
    assert all(one != other for one, other in zip(shown[::2], shown[1::2], strict=True))
