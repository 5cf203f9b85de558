#include "support/examining.h"
#include "support/job_text.h"

#include "eoio/base/memory.h"
#include "eoio/job/keys.h"

#include <ctype.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *with_target(const char *lines)
{
    return replaced(LOCAL_JOB, "url = out", lines);
}

static void defaults_apply(void **state)
{
    (void)state;
    const struct settings *job = job_of(LOCAL_JOB);
    assert_string_equal(job->state, format("%s/J.state", job_folder()));
    assert_int_equal(job->staging.ready, READY_RENAME);
    assert_int_equal(job->staging.interval, 10000);
    assert_int_equal(job->order.first.low, 1);
    assert_int_equal(job->order.gaps, GAPS_WAIT);
    assert_int_equal(job->retry.retries, 4);
    assert_int_equal(job->retry.backoff, 5000);
    assert_int_equal(job->retry.max_backoff, 900000);
    assert_int_equal(job->content.max_size, 64 << 20);
    assert_int_equal(job->content.timeout, 60000);
    assert_int_equal(job->content.memory, 1 << 30);
    assert_int_equal(job->retention, 90 * INT64_C(86400000));
    assert_int_equal(job->alert.waiting, 3600000);
    assert_int_equal(job->alert.webhook.timeout, 60000);
    assert_false(job->target.direct || job->target.idempotent || job->order.pass_dead);
    assert_null(job->ack.url);
    assert_non_null(job->classifier);
}

static void order_and_staging_keys_arrive(void **state)
{
    (void)state;
    const struct settings *job =
        job_of("[job]\nname = Zähler-1\nstate = /var/./j/\nmax_entries = 10\nmax_bytes = 2G\n"
               "[staging]\nurl = in\nready = Marker\u00a0.Done\nignore = *.bak, *.log\u00a0~*\n"
               "[sequence]\nfirst = 0\ngaps = SKIP 2h\nwrap = 9999 To 0\non_dead = continue\n"
               "[retry]\nretries = 0\nbackoff = 1h\noutage = dead\n"
               "[target]\nurl = out\npublish = direct\n[dead]\ncopy_to = /dead\n");
    assert_string_equal(job->state, "/var/j");
    assert_int_equal(job->max_entries, 10);
    assert_int_equal(job->max_bytes, UINT64_C(2) << 30);
    assert_string_equal(job->staging.marker, ".Done");
    assert_int_equal(job->staging.ignore.count, 3);
    assert_string_equal(job->staging.ignore.items[2], "~*");
    assert_int_equal(job->order.skip_after, 7200000);
    assert_true(job->order.wrap == 9999 && job->order.wrap_to == 0 && job->order.first.low == 0);
    assert_true(job->order.pass_dead && job->retry.outage_dead && job->target.direct);
    assert_int_equal(job->retry.max_backoff, 3600000);
    assert_string_equal(job->dead_copy.path, "/dead");
    assert_int_equal(job_of(replaced(LOCAL_JOB, "rename", "settle 250ms"))->staging.settle, 250);
}

static void sftp_keys_arrive(void **state)
{
    (void)state;
    setenv("HOME", "/home/ops/", 1);
    const struct target_settings *target =
        &job_of(
             with_target("url = SFTP://a%40b@[::1]:2222/~/my orders/\nkey = ~/.ssh/id\n"
                         "password_env = PHRASE\nssh = OpenSSH\ntimeout = 5s\ntemp_dir = /~/tmp"))
             ->target;
    const struct ssh_settings *ssh = &target->folder.ssh;
    assert_true(target->folder.remote && ssh->port == 2222 && ssh->carrier == SSH_OPENSSH);
    assert_string_equal(ssh->host, "::1");
    assert_string_equal(ssh->user, "a@b");
    assert_string_equal(ssh->key, "/home/ops/.ssh/id");
    assert_string_equal(ssh->password.env, "PHRASE");
    assert_int_equal(ssh->timeout, 5000);
    assert_string_equal(target->folder.path, "my orders");
    assert_string_equal(target->temp_dir, "tmp");
}

static void http_alert_and_content_keys_arrive(void **state)
{
    (void)state;
    const struct settings *job = job_of(
        with_target("url = https://erp.example/in?code=hidden\nprotocol = SOAP1.2\nenvelope = yes\n"
                    "method = put\nHeader.X-Plant = a=b\nprobe = https://erp.example/has/{key}\n"
                    "oauth_url = https://id.example/t\nclient_id = me\nclient_secret_file = s\n"
                    "[alert]\nsmtp = smtps://mail.example\nfrom = e@example.com\nto = "
                    "a@example.com, b@example.com\n"
                    "[content]\nnamespace.P = urn:big\n[duplicates]\nnamespace.p = urn:small\n"
                    "key = //P:a\naction = flag\nField.Net = //p:n\n[ack]\nreference = //Id"));
    const struct http_settings *http = &job->target.http;
    assert_string_equal(job->target.label, "https://erp.example/in");
    assert_string_equal(http->access.url, "https://erp.example/in?code=hidden");
    assert_true(job->target.kind == TARGET_HTTP && http->protocol == HTTP_SOAP_12 &&
                http->envelope);
    assert_string_equal(http->method, "PUT");
    assert_string_equal(http->access.headers.items[0], "X-Plant=a=b");
    assert_string_equal(http->probe, "https://erp.example/has/{key}");
    assert_string_equal(http->access.client_secret.file, format("%s/s", job_folder()));
    assert_int_equal(job->target.parallel, 16);
    assert_string_equal(job->alert.to.items[1], "b@example.com");
    assert_string_equal(job->content.namespaces.items[0], "P=urn:big");
    assert_string_equal(job->content.fields.items[0], "net=//p:n");
    assert_true(job->flag_duplicates && job->content.reference && !job->ack.url);
}

static void a_command_is_kept_whole_and_out_of_the_label(void **state)
{
    (void)state;
    const char *line = format("psql -c 'a=1' ; echo [x]: #%05000d", 7);
    const struct settings *job = job_of(with_target(format("command = %s", line)));
    assert_string_equal(job->target.command, line);
    assert_string_equal(job->target.label, "command");
    assert_string_equal(job->target.directory, job_folder());
}

static void layout_changes_nothing(void **state)
{
    (void)state;
    struct digest clean = job_of(job_with("publish = direct"))->fingerprint;
    const char *forms[] = {
        "\ufeff[JOB]\r\nName=J\r\n\r\n[Staging]\r\nURL = in \r\nready = Rename\r\n"
        "[target]\r\nurl = out\r\nPublish = DIRECT",
        "  ; note\n\t[ target ] # note\n  publish: direct\n    url\t=\tout\n[job]\rname = J\r"
        "[staging]\nready = rename\n url = in\n",
        job_with("\u00a0\n\u00a0 publish\u00a0=\u00a0direct \u00a0"),
        job_with(format("# %09000d\npublish = direct", 1)),
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        assert_string_equal(job_of(forms[i])->fingerprint.hex, clean.hex);
    assert_string_not_equal(job_of(LOCAL_JOB)->fingerprint.hex, clean.hex);
}

static void paths_do_not_depend_on_how_the_file_is_named(void **state)
{
    (void)state;
    const char *inner = make_folder(job_folder(), "inner");
    put_file(inner, "j.ini", with_target("url = ./..//out/"));
    assert_int_equal(symlink("inner/j.ini", format("%s/link.ini", job_folder())), 0);
    const char *before = keep(getcwd(NULL, 0));
    assert_int_equal(chdir(inner), 0);
    const char *names[] = {"j.ini", "../inner/./j.ini", "../link.ini", format("%s/j.ini", inner)};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct settings *loaded = job_of_path(names[i]);
        assert_string_equal(loaded->target.label, format("%s/out", job_folder()));
        assert_string_equal(loaded->state, format("%s/J.state", inner));
        assert_string_equal(loaded->path, names[i]);
    }
    assert_int_equal(chdir(before), 0);
}

static void mistakes_get_file_line_and_cause(void **state)
{
    (void)state;
    static const struct mistake mistakes[] = {
        {"pubilsh = direct", "j.ini:8: unknown key \"pubilsh\" in [target]; did you mean publish?"},
        {"password = x", "did you mean password_file?"},
        {"headers.A = x", "did you mean header.NAME?"},
        {"retries = 2", "did you mean retries in [retry]?"},
        {"URL = again", ":8: url is repeated in [target]; it was set on line 7"},
        {"\r\n[sequense]", ":9: unknown section [sequense]; did you mean [sequence]?"},
        {"[Job]", ":8: [job] is repeated; it began on line 1"},
        {"[retry] retries = 2", ":8: expected [section]"},
        {"[retry", ":8: expected [section]"},
        {"publish direct", ":8: expected [section]"},
        {"publish ; = direct", ":8: expected [section]"},
        {"= direct", ":8: expected [section]"},
        {"publish =", "publish has no value"},
        {"publish = direct ; why", ":8: [target] publish: a comment needs a line of its own"},
        {"publish = copy", "\"copy\" is none of rename|direct"},
        {"[duplicates]\nscope = lane", "needs key or regex"},
        {"[duplicates]\nkey = /a\nscope = partner", "none of job|lane"},
        {"key = id", ":8: [target] key: has no meaning for a local folder"},
        {"idempotent = yes", "no meaning for a local folder"},
        {"command = cat", "cannot go with url on line 7"},
        {"publish = direct\ntemp_dir = t", "no meaning with publish = direct"},
        {"temp_dir = sftp://h.example/t", "same server"},
        {"temp_dir = \"t\"", "without quotes"},
        {"[content]\nname = \"{seq}.xml\"", "name: write it without quotes"},
        {"[sequence]\npattern = 'a{seq}'", "pattern: write it without quotes"},
        {"[duplicates]\nkey = \"//No\"", "key: write it without quotes"},
        {"timeout = 0s", "cannot be 0"},
        {"[retry]\nbackoff = 5", ":9: [retry] backoff: '5' is not a duration"},
        {"[retry]\nbackoff = 2m\nmax_backoff = 1m", "longer than max_backoff"},
        {"[retry]\nrules = none.txt", "none.txt: No such file"},
        {"[sequence]\npattern = a\nregex = b", "cannot go with regex"},
        {"[sequence]\npattern = *.txt", ":9: [sequence] pattern: it needs {seq}"},
        {"[sequence]\npattern = {period}_{seq}\nwrap = 99", "cannot go with {period}"},
        {"[sequence]\nwrap = 1000000000000000000", "at most 18 digits"},
        {"[sequence]\nwrap = 99\nfirst = 100", ":10: [sequence] first: 100 lies outside"},
        {"[sequence]\nwrap = 99\nfirst = 0", "lies outside"},
        {"[sequence]\ngaps = skip", "\"skip 1h\""},
        {"[content]\nmax_size = 2G", "more than 1.0 GiB"},
        {"[content]\nname = {nmae}", ":9: [content] name: expected {file}"},
        {"[duplicates]\naction = flag", "needs key or regex"},
        {"[duplicates]\nkey = //p:a", ":9: [duplicates] key: it is not a valid XPath"},
        {"[duplicates]\nfield.a = /a\nfield.b = ((", ":10: [duplicates] field.b"},
        {"[content]\nnamespace.p = a\n[duplicates]\nnamespace.p = b", ":11: "},
        {"[ack]\nkey = id", "no meaning without a url"},
        {"[ack]\nreference = //Id", "gives no reply"},
        {"[ack]\nurl = ./in/", "[ack] url: is the staging folder"},
        {"[dead]\ncopy_to = in", "[dead] copy_to: is the staging folder"},
        {"[ack]\nurl = out", "[ack] url: is the target folder"},
        {"[dead]\ncopy_to = out", "[dead] copy_to: is the target folder"},
        {"[alert]\ntoken_env = T", "no meaning without a webhook"},
        {"[alert]\nsmtp = smtp://m.example\nfrom = a@example.com", "needs to"},
        {"[alert]\nsmtp = m.example\nfrom = a@b\nto = c@d", "starts with smtp://"},
        {"[alert]\nsmtp = smtp://m.example\nfrom = Ops <a@b>\nto = c@d", "not a plain address"},
    };
    assert_mistakes(mistakes, COUNT_OF(mistakes));
    assert_contains(job_refusal("name = J"), ":1: \"name\" stands before any section");
    assert_contains(job_refusal(""), "j.ini: [job] name: is missing");
    assert_contains(job_refusal(replaced(LOCAL_JOB, "ready = rename", "")),
                    ":3: [staging] ready: is missing");
    const char *names[] = {"../J", ".J", "-J", "a b", "\"J\"", "J\xff", format("%0101d", 1)};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_contains(job_refusal(replaced(LOCAL_JOB, "J", names[i])), "not safe as a file name");
}

static void only_what_is_near_is_suggested(void **state)
{
    (void)state;
    const char *far[] = {"[database]", "[x]", "host = h", "view = v", "on = 1"};
    for (size_t i = 0; i < COUNT_OF(far); i++) {
        assert_contains(job_refusal(job_with(far[i])), "unknown");
        assert_lacks(job_refusal(job_with(far[i])), "did you mean");
    }
    static const struct mistake near[] = {
        {"[alerts]", "[alert]?"},
        {"[dup]", "[duplicates]?"},
        {"uri = x", " url?"},
        {"temp-dir = x", " temp_dir?"},
        {"header = x", " header.NAME?"},
        {"knownhost = x", " known_hosts?"},
        {"shema = x", " schema in [content]?"},
    };
    for (size_t i = 0; i < COUNT_OF(near); i++)
        assert_contains(job_refusal(job_with(near[i].lines)), near[i].message);
}

static const char *over_http(const char *lines)
{
    return with_target(format("url = http://h.example/a;v=1\n%s", lines));
}

static void a_comment_after_a_value_is_named(void **state)
{
    (void)state;
    const char *lines[] = {
        "[content]\nname = out_{seq}.xml",
        "[content]\nschema = a.xsd",
        "[content]\nnamespace.p = urn:a",
        "[sequence]\npattern = a_{seq}.xml",
        "[sequence]\nregex = a_(?<seq>\\d+)",
        "[retry]\nbackoff = 5s",
        "[duplicates]\nkey = concat(/a, ' # ')",
        "[duplicates]\nregex = PO(\\d+)",
        "[ack]\nurl = acks",
        "[dead]\ncopy_to = sftp://h.example/dead",
        "content_type = text/xml; charset=utf-8",
        "header.X-Key = hunter2",
        "token_file = token",
        "[ack]\nreference = //Id",
    };
    const char *comments[] = {"   # as the ERP wants it",
                              " ; as agreed",
                              "\t#2 (see ticket)",
                              " #why",
                              "\u00a0# été",
                              "  ;",
                              " ## old"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        job_of(over_http(lines[i]));
        for (size_t k = 0; k < COUNT_OF(comments); k++) {
            const char *said = job_refusal(over_http(format("%s%s", lines[i], comments[k])));
            assert_contains(said, "a comment needs a line of its own");
            assert_lacks(said, "hunter2");
        }
    }
    const char *globs[] = {"*.bak   # editors", "*.bak; old files", "# none"};
    for (size_t i = 0; i < COUNT_OF(globs); i++)
        assert_contains(
            job_refusal(replaced(LOCAL_JOB, "rename", format("rename\nignore = %s", globs[i]))),
            ":6: [staging] ignore: a comment");
}

static void a_mark_that_is_plainly_meant_stays(void **state)
{
    (void)state;
    const char *types[] = {"text/xml; charset=utf-8", "text/xml ; charset=utf-8",
                           "multipart/mixed; boundary=\"a # b\""};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        assert_string_equal(
            job_of(over_http(format("content_type = %s", types[i])))->target.http.content_type,
            types[i]);
    const char *regexes[] = {"Order #(\\d+)",  "Order # (\\d+)", "^(\\w+); EUR",
                             "(\\d+) ;",       "# PO.",          "(?x) PO (\\d+)   # the order",
                             "(\\d+) \\# paid"};
    for (size_t i = 0; i < COUNT_OF(regexes); i++)
        assert_string_equal(
            job_of(job_with(format("[duplicates]\nregex = %s", regexes[i])))->content.key_regex,
            regexes[i]);
    static const char *const names[][2] = {{"Order #{seq}.xml", "Order #{seq}.xml"},
                                           {"#{seq};1", "#{seq};1"},
                                           {"Plant #2 {file}", "Plant #2 {file}"},
                                           {"C\\# a \\; {file}", "C# a ; {file}"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(
            job_of(job_with(format("[content]\nname = %s", names[i][0])))->content.name,
            names[i][1]);
    const struct settings *job =
        job_of(over_http("header.Prefer = return=minimal; wait\n[content]\n"
                         "namespace.s = http://www.w3.org/2000/09/xmldsig#\n"
                         "[duplicates]\nkey = concat(/a, ' # x', \" ; y\")"));
    assert_string_equal(job->target.http.access.url, "http://h.example/a;v=1");
    assert_string_equal(job->target.http.access.headers.items[0], "Prefer=return=minimal; wait");
    assert_string_equal(job->content.key, "concat(/a, ' # x', \" ; y\")");
}

static void http_keys_must_agree(void **state)
{
    (void)state;
    static const struct mistake mistakes[] = {
        {"publish = direct", "no meaning for an HTTP URL"},
        {"action = urn:a", "needs protocol = soap1.1 or soap1.2"},
        {"csrf_url = http://h.example/", "needs protocol = odata"},
        {"probe = http://h.example/has", "needs {key}"},
        {"method = get", "carries a body"},
        {"user = me", "needs password_file or password_env"},
        {"password_env = P", "needs user"},
        {"user = me\npassword_env = P\ntoken_env = T", "cannot go with token_env"},
        {"token_env = $T", "without a $"},
        {"oauth_url = http://h.example/t\nclient_id = me", "needs client_secret_file"},
        {"header.a = 1\nheader.A = 2", "repeated"},
        {"header.a b = 1", "not a header's name"},
        {"header.idempotency-key = 1", "sets this header itself"},
        {"parallel = 0", "from 1 to 256"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        assert_contains(
            job_refusal(with_target(format("url = http://h.example/\n%s", mistakes[i].lines))),
            mistakes[i].message);
}

static void staging_is_recognised_under_another_spelling(void **state)
{
    (void)state;
    make_folder(job_folder(), "in");
    assert_int_equal(symlink("in", format("%s/alias", job_folder())), 0);
    assert_contains(job_refusal(with_target("url = alias")), "is the staging folder");
    const char *remote = replaced(LOCAL_JOB, "url = in", "url = sftp://me@H.example/in");
    assert_contains(job_refusal(replaced(remote, "out", "sftp://me@h.example:22/in/")),
                    "is the staging folder");
    job_of(replaced(remote, "out", "sftp://me@h.example:2222/in"));
}

static void a_refusal_never_repeats_a_password(void **state)
{
    (void)state;
    const char *lines[] = {
        "url = sftp://me:hunter2@h.example/out",
        "url = https://me:hunter2@h.example/",
        "url = sftp://me:hunter2/@h.example/out",
        "url = ftp://me:hunter2@h.example/",
        "url = me:hunter2@h.example:/out",
        "url = https://hunter2@h.example/",
        "url sftp://me:hunter2@h.example/",
        "url = out\npassword = hunter2",
        "url = out\npassword hunter2",
        "url = out\npassword hunter2==",
        "url = out\n[alert]\nsmtp = smtp://me:hunter2@h.example\nfrom = a@b\nto = a@b",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_lacks(job_refusal(with_target(lines[i])), "hunter2");
    assert_contains(job_refusal(with_target(lines[0])), "password_file or password_env");
}

static void verifying_finds_what_a_run_would_miss(void **state)
{
    (void)state;
    const char *keyed = with_target("url = sftp://h.example/out\nkey = id");
    assert_contains(job_verdict(keyed), "[target] key: cannot read");
    put_file(job_folder(), "id", "key");
    assert_string_equal(job_verdict(keyed), "sound");
    assert_contains(
        job_verdict(job_with("[alert]\nwebhook = http://h.example/\ntoken_env = EOIO_UNSET")),
        "[alert] token_env");
    assert_contains(job_verdict(job_with("[content]\nschema = id")), "cannot use the schema");
}

static void every_shipped_job_loads(void **state)
{
    (void)state;
    glob_t found;
    assert_int_equal(glob("jobs/*.ini", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct error err = {0};
        struct content *content = content_new(&job_of_path(found.gl_pathv[i])->content, &err);
        assert_ok(content, &err);
        content_free(content);
    }
    globfree(&found);
}

/* The table row that starts with the key, under a heading that names the section. */
static const char *documented_row(const char *section, const struct key *key)
{
    char *rest = keep(text_copy(get_file("docs", "job-file.md")));
    const char *cell = format(keys_is_family(key) ? "`%s" : "`%s`", key->name);
    bool inside = false;
    for (char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n")) {
        if (*line == '#')
            inside = strstr(line, format("[%s]", section)) != NULL;
        const char *found = inside && *line == '|' ? strstr(line, cell) : NULL;
        if (found && found < strchr(line + 1, '|'))
            return line;
    }
    fail_msg("docs/job-file.md lacks [%s] %s", section, key->name);
    return NULL;
}

static void the_manual_has_every_key_and_default(void **state)
{
    (void)state;
    for (enum section section = 0; section < SECTION_COUNT; section++) {
        for (const struct key *key = keys_next(section, NULL); key; key = keys_next(section, key)) {
            const char *row = documented_row(keys_section_name(section), key);
            if (key->fallback)
                assert_contains(row, format("| `%s` |", key->fallback));
        }
    }
}

static void any_mix_of_keys_loads_or_is_refused_with_a_line(void **state)
{
    (void)state;
    static const char *const values[] = {"1",
                                         "5s",
                                         "yes",
                                         "a@b",
                                         "{seq}",
                                         "http://h.example/",
                                         "sftp://h.example/~",
                                         "smtp://h.example",
                                         "~",
                                         ",",
                                         "\xff"};
    uint64_t seed = 11;
    int accepted = 0;
    for (int round = 0; round < 1500; round++) {
        enum section section = (enum section)random_below(&seed, SECTION_COUNT);
        const char *heading = format("[%s]\n", keys_section_name(section));
        const char *lines = heading;
        for (const struct key *key = keys_next(section, NULL); key; key = keys_next(section, key))
            if (!random_below(&seed, 6))
                lines = format("%s%s%s = %s\n", lines, key->name, keys_is_family(key) ? "x" : "",
                               values[random_below(&seed, COUNT_OF(values))]);
        const char *base = section == SECTION_TARGET ? with_target("") : LOCAL_JOB;
        const char *text = strstr(base, heading) ? replaced(base, heading, lines) : job_with(lines);
        struct error err = {0};
        struct settings *job = job_load(put_file(job_folder(), "j.ini", text), &err);
        accepted += job != NULL;
        assert_true(job || isdigit(*(strstr(keep(err.text), "j.ini:") + strlen("j.ini:"))));
        job_free(job);
    }
    assert_in_range(accepted, 200, 1300);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_apply),
        cmocka_unit_test(order_and_staging_keys_arrive),
        cmocka_unit_test(sftp_keys_arrive),
        cmocka_unit_test(http_alert_and_content_keys_arrive),
        cmocka_unit_test(a_command_is_kept_whole_and_out_of_the_label),
        cmocka_unit_test(layout_changes_nothing),
        cmocka_unit_test(paths_do_not_depend_on_how_the_file_is_named),
        cmocka_unit_test(mistakes_get_file_line_and_cause),
        cmocka_unit_test(only_what_is_near_is_suggested),
        cmocka_unit_test(a_comment_after_a_value_is_named),
        cmocka_unit_test(a_mark_that_is_plainly_meant_stays),
        cmocka_unit_test(http_keys_must_agree),
        cmocka_unit_test(staging_is_recognised_under_another_spelling),
        cmocka_unit_test(a_refusal_never_repeats_a_password),
        cmocka_unit_test(verifying_finds_what_a_run_would_miss),
        cmocka_unit_test(every_shipped_job_loads),
        cmocka_unit_test(the_manual_has_every_key_and_default),
        cmocka_unit_test(any_mix_of_keys_loads_or_is_refused_with_a_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
