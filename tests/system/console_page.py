"""Uses the console as people would: console_page.py URL OPERATOR_TOKEN AUDITOR_TOKEN FOLDER

The jobs ORDERS, INVOICES and HUB are served as tests/support/console.h describes them, and
PAYMENTS as test_console_page.c does.
"""
import re
import sys
from pathlib import Path

from browser import open_page
from selenium.webdriver.common.by import By


def a_wrong_token_is_told_and_a_right_one_shows_all_jobs(page, token):
    page.go("")
    page.type("#token", "wrong\n")
    page.see("the token is missing or wrong")
    assert "ORDERS" not in page.text()
    assert all("401" in error for error in page.errors())
    page.type("#token", token + "\n")
    page.see("All jobs", "ORDERS", "INVOICES", "Needs a person")


def lanes_draw_their_gaps_and_names_stay_text(page):
    page.click("ORDERS")
    page.see("2–3 missing", "4–5", "6 missing", "1 dead", "<i>x", "1 delivered")
    assert not page.all(".lanes i")
    page.type("input[type=search]", "bol")
    page.wait("one lane", lambda: len(page.all(".lanes tbody tr")) == 1)


def a_dead_letter_shows_as_text_and_downloads_as_it_is(page):
    page.click("Dead letters")
    page.click("bolt_1.xml")
    page.see("<img src=x onerror=alert(1)>BAD Müller", "<b>no such material</b>", "Received as")
    assert not page.all("main img, main b")
    page.click("Download")
    assert page.downloaded("bolt_1.xml").endswith("BAD Müller\r\n</order>\r\n".encode())


def a_correction_needs_a_change_and_a_reason(page):
    page.click("Correct")
    page.type("[name=user]", "Ann Lee\n")
    assert page.all("dialog[open] [name=reason]:invalid")
    page.type("[name=reason]", "wrong material\n")
    page.see("Nothing was changed")
    page.type("textarea", page.all("textarea")[0].get_property("value").replace("BAD", "good"))
    page.click("Correct", "//dialog")
    page.see("Recorded", "No dead letters")


def a_gap_is_skipped_under_the_remembered_name(page):
    page.click("Overview")
    page.click("Skip", "//tr[contains(., 'acme')]")
    page.decide("Give up on number 2–3 of lane acme", "never sent")


def a_note_does_not_look_like_trouble(page):
    page.go("job=PAYMENTS")
    page.see("Note: the owner mark is turned off", "delivery is stopped")
    moods = [banner.get_attribute("class") for banner in page.all(".findings .banner")]
    assert moods == ["banner attention", "banner attention", "banner plain"], moods


def a_refused_login_is_resumed(page):
    page.click("Resume")
    page.see("Resume PAYMENTS")
    page.type("[name=reason]", "new password\n")
    page.see("queued for delivery")
    assert "Resume" not in page.text() and "Refused" not in page.text()


def an_incomplete_letter_warns_before_it_is_sent(page):
    page.click("Dead letters")
    page.click("bolt_1.xml")
    page.see("incomplete", "The whole file takes its place")
    page.click("Retry")
    page.see("only a part of the file")
    page.click("Close", "//dialog")


def card_of(title):
    return f"//section[.//h2[contains(., '{title}')]]"


def each_target_is_shown_and_decided_on(page):
    def card(title):
        return page.wait(title, lambda: page.browser.find_element(By.XPATH, card_of(title)).text)

    page.go("job=HUB")
    page.see("Target main", "Target lake", "Target bank", "Expected arrivals")
    assert "Needs a person" in card("Target lake") and "Needs a person" not in card("Target main")
    assert re.search(r"Closed\s+until \d{4}-", card("Target bank"))
    assert re.search(r"ghost\s+Missed\s+never.*acme\s+Met", card("Expected arrivals"), re.S)

    page.click("Hold", card_of("Target main"))
    page.decide("Hold target main", "maintenance")
    page.wait("the hold", lambda: "Held" in card("Target main"))
    assert "Held" not in card("Target lake")
    page.click("Skip", card_of("Target lake"))
    page.see("For every target that misses it")
    page.decide("Give up on number 3", "never sent")

    page.click("Look at them", card_of("Target lake"))
    page.see("Dead letters of target lake")
    page.click("bolt_1.txt")
    page.click("Discard")
    page.decide("Discard bolt_1.txt for target lake", "not wanted")
    page.see("No dead letters")


def a_resend_is_previewed_and_can_be_called_off(page):
    page.click("Archive")
    page.see("bolt_1.txt")
    page.click("Download", "//tr[contains(., 'bolt_1.txt')]")
    assert page.downloaded("bolt_1.txt") == b"BAD"
    page.type("[name=text]", "<i>\n")
    page.see("No such file is archived")
    page.type("[name=text]", "acme_1\n")
    page.wait("one file", lambda: len(page.all("tbody tr")) == 2)

    page.click("Choose", "//tr[contains(., 'lake')]")
    page.click("Resend")
    page.decide("Resend 1 file to target lake", "wrong day")
    page.see("1 resend still to go", "On its way")
    page.click("Call off")
    page.decide("Call off the resends", "wrong day")

    page.type("[name=through]", "3\n")
    page.see("2 files (20 B) would be sent again")
    page.browser.refresh()
    page.see("2 files (20 B) would be sent again")
    assert page.all(".plan .banner")
    page.click("Resend")
    page.type("[name=reason]", "restored\n")
    page.all("dialog[open] [type=checkbox]:invalid")[0].click()
    page.decide("Resend 2 files", "restored")
    page.see("2 resends still to go")

    page.go("job=HUB&view=audit&target=lake&event=resend-planned")
    page.see("Resend planned of number 2", "3 records")


def an_auditor_searches_and_verifies_but_cannot_decide(page, token):
    page.go("token=" + token)
    page.see("Read-only", "INVOICES")
    assert token not in page.browser.current_url
    page.go("job=INVOICES&view=letters")
    page.click("bolt_1.xml")
    page.see("Payload")
    assert [button.text for button in page.all("main button")] == ["Download"]
    page.go("job=HUB&view=archive")
    page.click("Choose")
    page.see("would be sent again")
    assert not {"Resend", "Call off"} & {button.text for button in page.all("main button")}

    page.go("job=ORDERS&view=audit")
    page.type("[name=text]", "wrong MATERIAL\n")
    page.see("decided by Ann Lee (console): wrong material", "1 record")
    page.click("Verify")
    page.see("Verified: ")
    page.click("Report")
    assert b"wrong material" in page.downloaded("ORDERS-report.html")
    page.click("bolt_1.xml")
    page.see("The story of bolt_1.xml", "Dead letter (rejected)", "Replaced by entry")


def it_follows_a_dark_and_narrow_screen(page):
    def background():
        return page.all("body")[0].value_of_css_property("background-color")

    light = background()
    dark = {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    phone = {"width": 375, "height": 740, "deviceScaleFactor": 1, "mobile": False}
    page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", dark)
    page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    assert background() != light
    for place, text in (
        ("job=INVOICES", "6 missing"),
        ("job=INVOICES&view=letters", "rejected"),
        ("job=INVOICES&view=audit", "Settings in force"),
        ("job=HUB", "Target bank"),
        ("job=HUB&view=archive", "bolt_1.txt"),
    ):
        page.go(place)
        page.see(text)
        assert page.browser.execute_script("return document.documentElement.scrollWidth") <= 375


def the_browser_understands_every_style(page):
    for sheet in Path("src").glob("**/*.css"):
        styles = re.findall(r"([-\w]+: [^;{}\n]+);", sheet.read_text())
        unknown = "return arguments[0].filter(style => !CSS.supports(style))"
        assert styles and page.browser.execute_script(unknown, styles) == [], sheet


def signing_out_leaves_nothing(page):
    page.click("Sign out")
    page.see("Sign in")
    assert "INVOICES" not in page.browser.page_source


def main(url, operator, auditor, folder):
    with open_page(url, folder) as page:
        a_wrong_token_is_told_and_a_right_one_shows_all_jobs(page, operator)
        lanes_draw_their_gaps_and_names_stay_text(page)
        a_dead_letter_shows_as_text_and_downloads_as_it_is(page)
        a_correction_needs_a_change_and_a_reason(page)
        a_gap_is_skipped_under_the_remembered_name(page)
        a_note_does_not_look_like_trouble(page)
        a_refused_login_is_resumed(page)
        an_incomplete_letter_warns_before_it_is_sent(page)
        each_target_is_shown_and_decided_on(page)
        a_resend_is_previewed_and_can_be_called_off(page)
        an_auditor_searches_and_verifies_but_cannot_decide(page, auditor)
        it_follows_a_dark_and_narrow_screen(page)
        the_browser_understands_every_style(page)
        signing_out_leaves_nothing(page)


if __name__ == "__main__":
    main(*sys.argv[1:])
