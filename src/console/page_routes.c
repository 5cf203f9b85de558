/* The page's own files. They hold no data, so they need no login. */

#include "eoio/base/embed.h"
#include "eoio/console/route.h"

EMBED_TEXT(index_html, "src/console/assets/index.html");
EMBED_TEXT(icon_svg, "src/console/assets/icon.svg");
EMBED_TEXT(console_css, "src/console/assets/console.css");
EMBED_TEXT(main_js, "src/console/assets/main.js");
EMBED_TEXT(api_js, "src/console/assets/api.js");
EMBED_TEXT(router_js, "src/console/assets/router.js");
EMBED_TEXT(redraw_js, "src/console/assets/redraw.js");
EMBED_TEXT(dom_js, "src/console/assets/dom.js");
EMBED_TEXT(decide_js, "src/console/assets/decide.js");
EMBED_TEXT(overview_js, "src/console/assets/overview.js");
EMBED_TEXT(target_js, "src/console/assets/target.js");
EMBED_TEXT(lanes_js, "src/console/assets/lanes.js");
EMBED_TEXT(archive_js, "src/console/assets/archive.js");
EMBED_TEXT(chart_js, "src/console/assets/chart.js");
EMBED_TEXT(letter_js, "src/console/assets/letter.js");
EMBED_TEXT(payload_js, "src/console/assets/payload.js");
EMBED_TEXT(correction_js, "src/console/assets/correction.js");
EMBED_TEXT(letters_js, "src/console/assets/letters.js");
EMBED_TEXT(audit_js, "src/console/assets/audit.js");

static const char script[] = "text/javascript; charset=utf-8";

const struct route page_routes[] = {
    {.path = "/", .type = "text/html; charset=utf-8", .text = index_html},
    {.path = "/icon.svg", .type = "image/svg+xml", .text = icon_svg},
    {.path = "/console.css", .type = "text/css; charset=utf-8", .text = console_css},
    {.path = "/main.js", .type = script, .text = main_js},
    {.path = "/api.js", .type = script, .text = api_js},
    {.path = "/router.js", .type = script, .text = router_js},
    {.path = "/redraw.js", .type = script, .text = redraw_js},
    {.path = "/dom.js", .type = script, .text = dom_js},
    {.path = "/decide.js", .type = script, .text = decide_js},
    {.path = "/overview.js", .type = script, .text = overview_js},
    {.path = "/target.js", .type = script, .text = target_js},
    {.path = "/lanes.js", .type = script, .text = lanes_js},
    {.path = "/archive.js", .type = script, .text = archive_js},
    {.path = "/chart.js", .type = script, .text = chart_js},
    {.path = "/letter.js", .type = script, .text = letter_js},
    {.path = "/payload.js", .type = script, .text = payload_js},
    {.path = "/correction.js", .type = script, .text = correction_js},
    {.path = "/letters.js", .type = script, .text = letters_js},
    {.path = "/audit.js", .type = script, .text = audit_js},
    {0},
};
