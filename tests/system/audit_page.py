"""The auditor's clicks for test_audit_page.c: audit_page.py URL TOKEN AUDITOR_TOKEN FOLDER"""
import csv
import sys

from browser import open_page


def rows(page):
    return [row.text for row in page.all("table.records tbody tr")]


def a_download_has_the_rows_that_a_search_shows(page):
    page.type("[name=text]", "Gave up on numbers 2 to 3\n")
    page.see("1 record", "bolt has them")
    page.click("CSV")
    lines = page.downloaded("ORDERS-audit.csv").decode("utf-8-sig").splitlines()
    assert [row["event"] for row in csv.DictReader(lines)] == ["skipped"]

    day = page.all("table.records .stamp")[0].text[:10]
    page.type("[name=since]", day)
    page.type("[name=until]", day + "\n")
    page.wait("that day", lambda: "until=" in page.browser.current_url and len(rows(page)) == 1)


def a_story_tells_why_and_back_returns_to_the_search(page):
    page.go("job=ORDERS&view=audit&lane=acme&event=delivered")
    page.see("acme_5.xml", "were pruned")
    shown, address = rows(page), page.browser.current_url
    page.click("acme_4.xml")
    page.see("Why it waited", "It waited for numbers 2 to 3", "What went before", "acme_1.xml")
    page.browser.back()
    page.wait("the search", lambda: rows(page) == shown and page.browser.current_url == address)


def a_report_has_only_the_lane(page):
    page.click("Verify")
    page.see("Verified: ", "that were pruned", "Skipped numbers were given up")
    page.click("Report for the partner")
    report = page.downloaded("ORDERS-report.html")
    assert b"acme_5.xml" in report and b"bolt" not in report


def main(url, _, token, folder):
    with open_page(url, folder) as page:
        page.go("token=" + token)
        page.see("Read-only")
        page.go("job=ORDERS&view=audit")
        a_download_has_the_rows_that_a_search_shows(page)
        a_story_tells_why_and_back_returns_to_the_search(page)
        a_report_has_only_the_lane(page)


if __name__ == "__main__":
    main(*sys.argv[1:])
