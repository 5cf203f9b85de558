#include "eoio/job/keys.h"

#include "eoio/base/memory.h"
#include "eoio/base/nearest.h"
#include "eoio/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    JOB = 1 << SECTION_JOB,
    STAGING = 1 << SECTION_STAGING,
    SEQUENCE = 1 << SECTION_SEQUENCE,
    TARGET = 1 << SECTION_TARGET,
    RETRY = 1 << SECTION_RETRY,
    CONTENT = 1 << SECTION_CONTENT,
    PGP = 1 << SECTION_PGP,
    DUPLICATES = 1 << SECTION_DUPLICATES,
    ARCHIVE = 1 << SECTION_ARCHIVE,
    EXPECT = 1 << SECTION_EXPECT,
    ACK = 1 << SECTION_ACK,
    DEAD = 1 << SECTION_DEAD,
    ALERT = 1 << SECTION_ALERT,
    FOLDERS = STAGING | TARGET | ACK | DEAD,

    A_FOLDER = PLACE_LOCAL | PLACE_SFTP,
    A_SERVER = PLACE_SFTP | PLACE_HTTP | PLACE_DATABASE,
    A_CALL = PLACE_HTTP | PLACE_COMMAND,
};

static const char *const section_names[SECTION_COUNT] = {
    [SECTION_JOB] = "job",           [SECTION_STAGING] = "staging",
    [SECTION_SEQUENCE] = "sequence", [SECTION_TARGET] = "target",
    [SECTION_RETRY] = "retry",       [SECTION_CONTENT] = "content",
    [SECTION_PGP] = "pgp",           [SECTION_DUPLICATES] = "duplicates",
    [SECTION_ARCHIVE] = "archive",   [SECTION_EXPECT] = "expect",
    [SECTION_ACK] = "ack",           [SECTION_DEAD] = "dead",
    [SECTION_ALERT] = "alert",
};

static const struct key keys[] = {
    {"name", .sections = JOB},
    {"state", .sections = JOB},
    {"password_file", JOB, .excludes = "password_env"},
    {"password_env", .sections = JOB},
    {"max_entries", .sections = JOB},
    {"max_bytes", .sections = JOB},
    {"holidays", .sections = JOB},

    {"url", .sections = STAGING | TARGET | ACK},
    {"copy_to", .sections = DEAD},
    {"key", FOLDERS, .places = PLACE_SFTP},
    {"known_hosts", FOLDERS, .places = PLACE_SFTP},
    {"ssh", FOLDERS, PLACE_SFTP, .fallback = "auto"},
    {"passphrase_file", FOLDERS, PLACE_SFTP, .needs = "key", .excludes = "passphrase_env"},
    {"passphrase_env", FOLDERS, PLACE_SFTP, .needs = "key"},
    {"connections", FOLDERS, .places = PLACE_SFTP},
    {"password_file", FOLDERS | ALERT, A_SERVER, .excludes = "password_env"},
    {"password_env", FOLDERS | ALERT, .places = A_SERVER},
    {"timeout", FOLDERS | ALERT, .fallback = "60s"},

    {"ready", .sections = STAGING},
    {"ignore", .sections = STAGING},
    {"interval", STAGING, .fallback = "10s"},
    {"complete", STAGING, .fallback = "auto", .syntax = SYNTAX_REGEX},
    {"poll_within", STAGING, .fallback = NULL},
    {"linger", STAGING, .fallback = "1h"},
    {"owner_mark", STAGING, .fallback = "yes"},

    {"pattern", SEQUENCE, .excludes = "regex"},
    {"regex", .sections = SEQUENCE, .syntax = SYNTAX_REGEX},
    {"seq_from", .sections = SEQUENCE, .syntax = SYNTAX_XPATH_OR_REGEX},
    {"lane_from", .sections = SEQUENCE, .syntax = SYNTAX_XPATH_OR_REGEX},
    {"first", SEQUENCE, .fallback = "1"},
    {"gaps", SEQUENCE, .fallback = "wait"},
    {"wrap", .sections = SEQUENCE},
    {"on_dead", SEQUENCE, .fallback = "block"},

    {"temp_dir", TARGET, .places = A_FOLDER},
    {"marker", TARGET, .places = A_FOLDER},
    {"hours", TARGET, .fallback = "always"},
    {"publish", TARGET, A_FOLDER, .fallback = "rename"},
    {"atomic", TARGET, .places = A_FOLDER},
    {"write_only", TARGET, A_FOLDER, .fallback = "no"},
    {"command", TARGET, .excludes = "url", .syntax = SYNTAX_VERBATIM},
    {"idempotent", TARGET, A_CALL, .fallback = "no"},
    {"parallel", TARGET, A_CALL | PLACE_DATABASE, .fallback = "16"},
    {"probe", TARGET, .places = PLACE_HTTP},
    {"protocol", TARGET, PLACE_HTTP, .fallback = "plain"},
    {"method", TARGET, .places = PLACE_HTTP},
    {"content_type", TARGET, .places = PLACE_HTTP, .syntax = SYNTAX_HEADER},
    {"envelope", TARGET, PLACE_HTTP, .fallback = "no"},
    {"action", TARGET, .places = PLACE_HTTP},
    {"csrf_url", TARGET, .places = PLACE_HTTP},
    {"header.", TARGET | ALERT, .places = PLACE_HTTP, .syntax = SYNTAX_HEADER},
    {"user", TARGET | ALERT, PLACE_HTTP, .needs = "password_file or password_env",
     .excludes = "token_file or token_env or oauth_url"},
    {"token_file", TARGET | ALERT, PLACE_HTTP, .excludes = "token_env or oauth_url"},
    {"token_env", TARGET | ALERT, PLACE_HTTP, .excludes = "oauth_url"},
    {"oauth_url", TARGET, PLACE_HTTP, .needs = "client_id"},
    {"client_id", TARGET, PLACE_HTTP, .needs = "client_secret_file or client_secret_env"},
    {"client_secret_file", TARGET, PLACE_HTTP, .needs = "oauth_url",
     .excludes = "client_secret_env"},
    {"client_secret_env", TARGET, PLACE_HTTP, .needs = "oauth_url"},
    {"scope", TARGET, PLACE_HTTP, .needs = "oauth_url"},
    {"audience", TARGET, PLACE_HTTP, .needs = "oauth_url"},
    {"resource", TARGET, PLACE_HTTP, .needs = "oauth_url"},
    {"client_auth", TARGET, PLACE_HTTP, .fallback = "basic", .needs = "oauth_url"},
    {"client_cert", TARGET, .places = PLACE_HTTP},
    {"client_key", TARGET, PLACE_HTTP, .needs = "client_cert"},
    {"ca_file", TARGET, .places = PLACE_HTTP},
    {"odbc", TARGET, .excludes = "url or command", .syntax = SYNTAX_VERBATIM},
    {"sql", TARGET, .places = PLACE_DATABASE},
    {"table", TARGET, PLACE_DATABASE, .fallback = "eoio_deliveries"},
    {"rows", TARGET, PLACE_DATABASE, .syntax = SYNTAX_XPATH},
    {"column.", TARGET, PLACE_DATABASE, .needs = "rows", .syntax = SYNTAX_VERBATIM},
    {"namespace.", TARGET, PLACE_DATABASE, .needs = "rows"},
    {"separator", TARGET, PLACE_DATABASE, .fallback = "auto", .needs = "rows"},
    {"encoding", TARGET, PLACE_DATABASE, .needs = "rows"},
    {"totals", TARGET, PLACE_DATABASE, .fallback = "invalid", .needs = "rows"},
    {"allow_empty", TARGET, PLACE_DATABASE, .fallback = "no", .needs = "rows"},

    {"retries", RETRY, .fallback = "4"},
    {"backoff", RETRY, .fallback = "5s"},
    {"max_backoff", RETRY, .fallback = "15m"},
    {"outage", RETRY, .fallback = "wait"},
    {"rules", .sections = RETRY},
    {"default", RETRY, .fallback = "retry"},

    {"schema", .sections = CONTENT},
    {"check", .sections = CONTENT},
    {"transform", .sections = CONTENT | TARGET},
    {"name", .sections = CONTENT | TARGET},
    {"unpack", .sections = CONTENT},
    {"pack", .sections = CONTENT | TARGET},
    {"max_size", CONTENT, .fallback = "64M"},
    {"timeout", CONTENT, .fallback = "60s"},
    {"memory", CONTENT, .fallback = "1G"},
    {"namespace.", .sections = SEQUENCE | CONTENT | DUPLICATES},

    {"secret_key", .sections = PGP},
    {"passphrase_file", PGP, .needs = "secret_key"},
    {"sender_key", .sections = PGP},
    {"recipient_key", .sections = PGP},
    {"armor", PGP, .fallback = "no"},

    {"key", DUPLICATES, .excludes = "regex", .syntax = SYNTAX_XPATH},
    {"regex", .sections = DUPLICATES, .syntax = SYNTAX_REGEX},
    {"action", DUPLICATES, .fallback = "skip", .needs = "key or regex"},
    {"scope", DUPLICATES, .needs = "key or regex"},
    {"retention", DUPLICATES, .fallback = "90d"},
    {"field.", .sections = DUPLICATES, .syntax = SYNTAX_XPATH},

    {"keep", ARCHIVE, .fallback = "none"},

    {"by", .sections = EXPECT},
    {"within", EXPECT, .needs = "by"},
    {"silence", .sections = EXPECT},
    {"lanes", EXPECT, .needs = "by or silence"},

    {"reference", .sections = ACK, .syntax = SYNTAX_XPATH},

    {"command", .sections = ALERT, .syntax = SYNTAX_VERBATIM},
    {"webhook", .sections = ALERT},
    {"ca_file", ALERT, .needs = "webhook or smtp"},
    {"smtp", ALERT, .needs = "from"},
    {"from", ALERT, .needs = "to"},
    {"to", ALERT, .needs = "smtp"},
    {"smtp_user", ALERT, .needs = "smtp_password_file or smtp_password_env"},
    {"smtp_password_file", ALERT, .needs = "smtp_user", .excludes = "smtp_password_env"},
    {"smtp_password_env", ALERT, .needs = "smtp_user"},
    {"waiting", ALERT, .fallback = "1h"},
};

const char *keys_section_name(enum section section)
{
    return section_names[section];
}

bool keys_section_takes_name(enum section section)
{
    return section == SECTION_TARGET || section == SECTION_EXPECT;
}

bool keys_find_section(const char *name, enum section *section)
{
    for (*section = 0; *section < SECTION_COUNT; ++*section)
        if (strcasecmp(name, section_names[*section]) == 0)
            return true;
    return false;
}

const struct key *keys_next(enum section section, const struct key *key)
{
    for (key = key ? key + 1 : keys; key < keys + COUNT_OF(keys); key++)
        if (key->sections & 1U << section)
            return key;
    return NULL;
}

bool keys_is_family(const struct key *key)
{
    return text_ends(key->name, ".");
}

const struct key *keys_find(enum section section, const char *name)
{
    for (const struct key *key = keys_next(section, NULL); key; key = keys_next(section, key)) {
        size_t size = strlen(key->name);
        if (strncasecmp(name, key->name, size) == 0 && keys_is_family(key) == (name[size] != '\0'))
            return key;
    }
    return NULL;
}

const char *keys_nearest_section(const char *name)
{
    struct nearest nearest = {.typed = name};
    for (enum section section = 0; section < SECTION_COUNT; section++)
        nearest_offer(&nearest, section_names[section]);
    return nearest_suggestion(&nearest);
}

static struct nearest nearest_in(enum section section, const char *stem)
{
    struct nearest nearest = {.typed = stem};
    for (const struct key *key = keys_next(section, NULL); key; key = keys_next(section, key))
        nearest_offer(&nearest, key->name);
    if (!nearest_suggestion(&nearest))
        nearest = (struct nearest){stem, NULL, SIZE_MAX};
    return nearest;
}

char *keys_nearest(enum section section, const char *name)
{
    /* Of a family's member, the dot counts and what follows it does not. */
    char *stem = text_slice(name, strcspn(name, ".") + (strchr(name, '.') != NULL));
    struct nearest best = nearest_in(section, stem);
    enum section home = section;
    for (enum section other = 0; other < SECTION_COUNT; other++) {
        struct nearest rival = nearest_in(other, stem);
        /* Another section's key has to be a close one, and clearly closer. */
        if (rival.slips <= 1 && rival.slips + (home == section) < best.slips) {
            best = rival;
            home = other;
        }
    }
    free(stem);
    if (!best.word)
        return NULL;
    const char *tail = text_ends(best.word, ".") ? "NAME" : "";
    if (home == section)
        return text_format("%s%s", best.word, tail);
    return text_format("%s%s in [%s]", best.word, tail, section_names[home]);
}
