#include "eoio/core/sqlstate.h"

#include "eoio/base/memory.h"
#include "eoio/base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    STATE_SIZE = 5
};

/* A database's own code outranks its SQLSTATE, which is often just HY000. */
static const struct {
    const char *database;
    enum sql_verdict verdict;
    const char *codes;
} own_codes[] = {
    {"MariaDB", SQL_VERDICT_REFUSAL, "1044 1045 1049 1129 1130 1698 1820 1862 3118 4151"},
    {"MariaDB", SQL_VERDICT_OUTAGE,
     "1021 1030 1037 1038 1040 1041 1047 1053 1114 1135 1203 1205 1226 1290 1317 1461 1792 1836 "
     "1927 1969 2002 2003 2005 2006 2013 2055 3024"},
    {"MariaDB", SQL_VERDICT_RETRY, "1020 1213 1614 1615"},
    {"MariaDB", SQL_VERDICT_DEAD, "1153 1265 1292 1300 1366 1411 1526 1644 3819 4025"},
    {"MariaDB", SQL_VERDICT_MISFIT, "1052 1136 1364 1399 1422 1442"},
    {"SQLite", SQL_VERDICT_OUTAGE, "5 6 7 8 10 11 13 14 15 26"},
    {"SQLite", SQL_VERDICT_DEAD, "18 19 20"},
    {"SQLite", SQL_VERDICT_MISFIT, "1"},
    {"Oracle", SQL_VERDICT_REFUSAL, "1017 1045 28000 28001"},
    {"Oracle", SQL_VERDICT_OUTAGE,
     "18 20 54 257 1013 1033 1034 1089 1653 1654 2049 3113 3114 3135 16000 30006"},
    {"Oracle", SQL_VERDICT_RETRY, "60 8177"},
    {"Oracle", SQL_VERDICT_DEAD, "1 1400 1438 1722 1843 1858 1861 2290 2291 2292 12899"},
    {"Oracle", SQL_VERDICT_MISFIT, "900 903 904 917 936 942 6550"},
    {"SQL Server", SQL_VERDICT_OUTAGE,
     "1105 1222 3906 9002 10928 10929 40197 40501 40613 49918 49919 49920"},
    {"SQL Server", SQL_VERDICT_RETRY, "1205"},
    {"SQL Server", SQL_VERDICT_DEAD, "515 547 2601 2627 2628 8114 8115 8152"},
    {"HANA", SQL_VERDICT_REFUSAL, "10 414 415 416"},
    {"HANA", SQL_VERDICT_OUTAGE, "131 -10709 -10807"},
    {"HANA", SQL_VERDICT_RETRY, "133 138 143"},
    {"HANA", SQL_VERDICT_DEAD, "274 287 301 302 303 304 307 314 339 359 461 462"},
    {"HANA", SQL_VERDICT_MISFIT, "257 258 259 260 362"},
};

/* The first entry that starts a state decides. */
static const struct {
    enum sql_verdict verdict;
    const char *states;
} classes[] = {
    {SQL_VERDICT_REFUSAL, "28 3D IM002"},
    {SQL_VERDICT_OUTAGE, "08 53 57 58 25006 25P03 25P04 40003 55P03 HYT HY001 IM"},
    {SQL_VERDICT_RETRY, "40"},
    {SQL_VERDICT_MISFIT, "42 07 0A 21S 2D 3F"},
    {SQL_VERDICT_DEAD, "21 22 23 27 44 45 54 P0 01004"},
};

static const char *const refusals[] = {
    "authentication failed",      "no pg_hba.conf entry",           "no password supplied",
    "is not permitted to log in", "permission denied for database", "certificate verify failed"};

static const char *const rules[] = {
    [SQL_VERDICT_OUTAGE] = "built-in: the database is away, full or locked",
    [SQL_VERDICT_RETRY] = "built-in: the database rolled back for another's sake",
    [SQL_VERDICT_DEAD] = "built-in: the data does not fit the database",
    [SQL_VERDICT_MISFIT] = "built-in: the statement does not fit the database",
    [SQL_VERDICT_REFUSAL] = "built-in: the database refused the login",
};

char *sqlstate_text(const char *state, const char *database, long code, const char *words)
{
    return code ? text_format("SQLSTATE %s (%s %ld): %s", state, database, code, words)
                : text_format("SQLSTATE %s (%s): %s", state, database, words);
}

/* Whether a word of `list` starts `text`; if `whole`, up to its closing bracket. */
static bool is_listed(const char *list, const char *text, bool whole)
{
    for (size_t size = 0; *list; list += size + (list[size] == ' ')) {
        size = strcspn(list, " ");
        if (!strncmp(list, text, size) && (!whole || text[size] == ')'))
            return true;
    }
    return false;
}

static bool tells_of_refusal(const char *words)
{
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (strstr(words, refusals[i]))
            return true;
    const char *fatal = strstr(words, "FATAL: ");
    return fatal && strstr(fatal, "\" does not exist");
}

static enum sql_verdict verdict_on(const char *state, const char *origin)
{
    for (size_t i = 0; i < COUNT_OF(own_codes); i++) {
        size_t size = strlen(own_codes[i].database);
        if (text_starts(origin, own_codes[i].database) && origin[size] == ' ' &&
            is_listed(own_codes[i].codes, origin + size + 1, true))
            return own_codes[i].verdict;
    }
    if (text_equal(state, "08001") && tells_of_refusal(origin))
        return SQL_VERDICT_REFUSAL;
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (is_listed(classes[i].states, state, false))
            return classes[i].verdict;
    return SQL_VERDICT_OPEN;
}

bool sqlstate_judge(const char *text, struct sql_judgement *judgement)
{
    static const char lead[] = "SQLSTATE ";
    *judgement = (struct sql_judgement){0};
    const char *at = text && !text_starts(text, lead) ? strstr(text, ": ") : text;
    if (at && at != text)
        at += strlen(": ");
    if (!at || !text_starts(at, lead))
        return false;
    const char *state = at + strlen(lead);
    if (strcspn(state, " ") != STATE_SIZE || !text_starts(state + STATE_SIZE, " ("))
        return false;
    const char *origin = state + STATE_SIZE + strlen(" (");
    if (!text_starts(origin + strcspn(origin, ")"), "): "))
        return false;
    memcpy(judgement->state, state, STATE_SIZE);
    judgement->verdict = verdict_on(judgement->state, origin);
    judgement->rule = rules[judgement->verdict];
    return true;
}
