"""Uses the console while things change and fail around it.

trouble_page.py URL OPERATOR_TOKEN AUDITOR_TOKEN FOLDER EOIO SERVER_PID JOBS

JOBS is the folder of the served jobs, as test_trouble_page.c makes them.
"""
import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

from browser import open_page
from selenium.webdriver.common.keys import Keys

LONG_LANE = "x" * 150


class Jobs:
    def __init__(self, program, server, folder):
        self.program, self.server, self.folder = program, int(server), Path(folder)

    def eoio(self, *words):
        done = subprocess.run([self.program, *words], cwd=self.folder, capture_output=True)
        assert done.returncode in (0, 1, 75) and b"Sanitizer" not in done.stderr, done
        return done.stdout.decode()

    def letter_id(self, name):
        rows = self.eoio("dlq", "list", "small.ini").splitlines()
        return next(row.split()[0] for row in rows if name in row)

    @contextlib.contextmanager
    def frozen_server(self):
        os.kill(self.server, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self.server, signal.SIGCONT)


def refresh(page):
    page.script("document.dispatchEvent(new Event('visibilitychange'))")


def buttons(page, within="main"):
    return [b.text for b in page.all(f"{within} button") if b.is_displayed()]


def open_letter(page, name):
    page.go("job=SMALL&view=letters")
    page.click(name)
    page.see("Payload")


def the_overview_says_what_is_wrong_and_the_worst_first(page, token):
    page.go("token=" + token)
    page.see("5 jobs")
    cards = [card.get_property("textContent") for card in page.all(".jobs .card")]
    for card, words in zip(
        cards,
        (
            ("DOWN", "Not polling", "staging has not been polled since"),
            ("SMALL", "Needs a person", "is dead letter", " UTC, "),
            ("CROWD", "Needs a person", "is dead letter"),
            ("ROUND", "Needs a person", "is dead letter"),
            ("NEW", "Never run"),
        ),
        strict=True,
    ):
        assert all(word in card for word in words) and "All clear" not in card, card
    page.click("DOWN")
    page.click("Skip")
    page.see("Staging is not being polled")
    page.click("Close")


def what_does_not_fit_is_not_offered(page):
    page.go("job=SMALL&lane=gap")
    page.see("gap_1.xml.part is on its way")
    assert buttons(page, ".lanes") == ["Hold"]
    open_letter(page, "done_1.xml")
    assert buttons(page, "#view") == ["Retry", "Correct", "Discard", "Download"]
    page.all(".other summary")[0].click()
    page.click("Confirm")
    page.see("eoio has never sent it")
    page.click("Close")


def a_skip_stops_short_of_an_upload_and_risky_retries_warn(page, jobs):
    assert "skip round.ini 8-9 --lane wraps" in jobs.eoio("status", "round.ini")
    page.go("job=ROUND&lane=wraps")
    page.see("wraps_1.xml.part is on its way")
    page.click("Skip")
    page.type("[name=user]", "Ann")
    page.decide("Give up on number 8–9 of lane wraps", "never sent")
    page.see("1 coming")
    page.click("Dead letters")
    page.click("Retry all")
    page.see("For 1 file the lane has gone on")
    page.click("Close")
    page.click("again_7.xml")
    page.see("Payload")
    page.click("Retry")
    page.see("the receiver would get it twice")
    page.click("Close")


def a_retry_of_a_letter_that_has_turned_in_doubt_is_refused(page, jobs):
    open_letter(page, "lost_1.xml")
    page.click("Retry")
    (jobs.folder / "losing").touch()
    jobs.eoio("dlq", "retry", "small.ini", jobs.letter_id("lost_1.xml"), "--reason", "elsewhere")
    jobs.eoio("run", "small.ini")
    (jobs.folder / "losing").unlink()
    page.type("[name=user]", "Ann")
    page.type("[name=reason]", "mended\n")
    page.see("nothing was decided", "is in-doubt", "changed since you opened it")
    assert all("409" in error for error in page.errors())
    page.click("Close")
    assert buttons(page, "#view") == ["Confirm", "Retry", "Discard", "Download"]
    page.click("Retry")
    page.type("[name=reason]", "without looking\n")
    assert page.all("dialog[open] [type=checkbox]:invalid")
    page.click("Close")


def edit(page, old, new):
    page.script(
        """const [editor, old, typed] = arguments;
           const at = editor.value.indexOf(old);
           editor.setRangeText(typed, at, at + old.length);""",
        page.all("textarea")[0],
        old,
        new,
    )


def an_edit_leaves_the_other_bytes_and_a_chosen_file_is_shown(page, jobs):
    open_letter(page, "latin_1.xml")
    page.see("Müller", "ISO-8859-1")
    page.click("Correct")
    edit(page, "BAD", "€")
    page.type("[name=reason]", "price\n")
    page.see("which has no “€”")
    edit(page, "€", "größer")
    page.decide("Correct latin_1.xml", "price")

    open_letter(page, "wide_1.xml")
    page.click("Correct")
    chosen = page.folder / "chosen.xml"
    chosen.write_bytes("\ufeff<a>\r\nchosen\n</a>".encode("utf-16le"))
    page.all("[type=file]")[0].send_keys(str(chosen))
    page.see("This is sent: chosen.xml, in UTF-16LE")
    edit(page, "chosen", "edited")
    page.decide("Correct wide_1.xml", "anew")
    jobs.eoio("run", "small.ini")
    latin = '<?xml version="1.0" encoding="ISO-8859-1"?>\r\n<a>Müller\ngrößer\r\x85</a>\n'
    assert (jobs.folder / "out/latin_1.xml").read_bytes() == latin.encode("latin-1")
    wide = "\ufeff<a>\r\nedited\n</a>".encode("utf-16le")
    assert (jobs.folder / "out/wide_1.xml").read_bytes() == wide


# Seeded: whatever the encoding and line ends, two edits change those two places alone.
EDITS = r"""
const done = arguments[0];
import('./payload.js').then(({readPayload, equalBytes}) => {
  let seed = 1;
  const below = bound => (seed = seed * 48271 % 2147483647) % bound;
  const pick = items => items[below(items.length)];
  const bytewise = text => Uint8Array.from(text, letter => letter.charCodeAt(0));
  const wide = text => new Uint8Array(Uint16Array.from(text, c => c.charCodeAt(0)).buffer);
  const encoders = [
    bytewise, text => new TextEncoder().encode(text), text => wide('\ufeff' + text),
    text => new TextEncoder().encode('\ufeff' + text),
    text => wide(text).map((_, i, bytes) => bytes[i ^ 1]),
  ];
  for (let round = 0; round < 500; round++) {
    const encode = pick(encoders);
    const line = () => pick(['<a>', 'Müller', 'é\x81', ' ']) + pick(['\n', '\r\n', '\r']);
    const some = () => Array.from({length: below(6)}, line).join('');
    const text = `ü${some()}ONE${line()}${some()}TWO${line()}${some()}${pick(['', 'end'])}`;
    const change = words => words.replace('ONE', 'ä1').replace('TWO', '');
    const payload = readPayload(encode(text), true);
    if (!equalBytes(payload.bytesOf(change(payload.text)), encode(change(text))))
      return JSON.stringify(text);
  }
  const lines = readPayload(bytewise('a\r\nb\nc\rd\ne\r\n'), true);
  if (!equalBytes(lines.bytesOf('a\nnew\nb\nc\ne\n'), bytewise('a\r\nnew\r\nb\nc\re\r\n')))
    return 'an added and a dropped line';
  return readPayload(bytewise('a\0\x01b'), true).bytesOf && 'binary';
}).then(done, error => done(`${error}`));
"""


def any_edit_changes_only_what_was_edited(page):
    failure = page.browser.execute_async_script(EDITS)
    assert failure is None, failure


def a_frozen_server_shows_and_its_late_answer_closes_no_other_dialog(page, jobs):
    page.go("job=SMALL&lane=done")
    page.click("Hold", "//table")
    page.see("Hold lane done")
    with jobs.frozen_server(), page.unrest():
        page.type("[name=reason]", "frozen\n")
        refresh(page)
        page.see("has not answered yet", "the server does not answer", "The figures are from")
        page.click("Close")
        page.click("Hold", "//header")
        page.type("[name=reason]", "half typed")
    page.see("Hold lane done: Recorded", "Release")
    assert page.all("dialog[open] [name=reason]")[0].get_property("value") == "half typed"
    page.wait("the banner to go", lambda: "does not answer" not in page.text())
    page.click("Close")
    page.click("Dismiss")


def a_refresh_keeps_focus_selection_and_scroll(page, jobs):
    page.go("job=CROWD")
    page.see("50 of 301 lanes, the worst first")
    assert "Dead letter" in page.all(".lanes tbody tr")[0].text
    page.all(".findings summary")[3].click()
    row, other = page.all(".lanes tbody tr")[20:22]
    button = row.find_elements("css selector", "button")[-1]
    page.script(
        "arguments[0].focus(); getSelection().selectAllChildren(arguments[1].cells[0]);"
        "document.querySelector('.findings').scrollTop = 40",
        button,
        other,
    )
    place = (
        "return [document.activeElement, `${getSelection()}`, "
        "document.querySelector('.findings').scrollTop]"
    )
    before = page.script(place)
    lane = row.text.split()[0]
    jobs.eoio("hold", "crowd.ini", "--lane", lane)
    refresh(page)
    page.wait("the hold", lambda: button.text == "Release")
    assert page.script(place) == before and before[1] and before[2] == 40
    assert len(page.all(".findings details[open]")) == 1
    button.send_keys(Keys.ENTER)
    page.decide(f"Release lane {lane}", "by keyboard")
    page.wait("the release", lambda: button.text == "Hold")
    assert page.script(place)[0] == button


def lanes_and_letters_are_found_and_back_returns_to_the_place(page):
    page.click("Show more")
    page.see("100 of 301 lanes")
    page.type("[name=lane]", "P29")
    page.wait("ten lanes", lambda: len(page.all(".lanes tbody tr")) == 10)
    page.click("Dead letters")
    page.see("100 of 120 dead letters")
    page.type("[name=text]", "p0 _1.XML")
    page.see("100 dead letters")
    link = page.all("tbody a")[80]
    scroll = page.script("arguments[0].scrollIntoView(); return scrollY", link)
    link.click()
    page.see("Payload")
    assert page.script("return scrollY") == 0 < scroll
    page.browser.back()
    page.see("100 dead letters")
    assert page.script("return [scrollY, document.activeElement]") == [scroll, link]
    page.browser.refresh()
    page.wait("the place", lambda: page.script("return scrollY") == scroll)
    assert page.all("[name=text]")[0].get_property("value") == "p0 _1.XML"
    page.browser.back()
    page.wait("ten lanes", lambda: len(page.all(".lanes tbody tr")) == 10)


def long_names_fit_a_desk_and_a_phone(page, jobs):
    letter = f"job=SMALL&view=letter&id={jobs.letter_id(LONG_LANE)}"
    fits = "return document.documentElement.scrollWidth <= innerWidth"
    page.go("job=SMALL&lane=xxx")
    page.see("xxx…xxx")
    for place in ("", "job=CROWD&lane=xxx", "job=SMALL&view=letters", letter):
        page.go(place)
        page.see(LONG_LANE)
        for width in (360, 900, 1280):
            page.resize(width)
            assert page.script(fits), (place, width)
    page.resize(360)
    page.click("Discard")
    assert page.script(
        "const d = arguments[0]; return d.scrollWidth <= d.clientWidth", page.all("dialog")[0]
    )


def main(url, operator, _auditor, folder, *served):
    jobs = Jobs(*served)
    with open_page(url, folder) as page:
        the_overview_says_what_is_wrong_and_the_worst_first(page, operator)
        what_does_not_fit_is_not_offered(page)
        a_skip_stops_short_of_an_upload_and_risky_retries_warn(page, jobs)
        a_retry_of_a_letter_that_has_turned_in_doubt_is_refused(page, jobs)
        an_edit_leaves_the_other_bytes_and_a_chosen_file_is_shown(page, jobs)
        any_edit_changes_only_what_was_edited(page)
        a_frozen_server_shows_and_its_late_answer_closes_no_other_dialog(page, jobs)
        a_refresh_keeps_focus_selection_and_scroll(page, jobs)
        lanes_and_letters_are_found_and_back_returns_to_the_place(page)
        long_names_fit_a_desk_and_a_phone(page, jobs)


if __name__ == "__main__":
    main(*sys.argv[1:])
