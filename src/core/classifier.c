#include "eoio/core/classifier.h"

#include "eoio/base/buffer.h"
#include "eoio/base/memory.h"
#include "eoio/base/text.h"
#include "eoio/core/regex.h"
#include "eoio/core/sqlstate.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

/* What a built-in rule looks at. Words are read only where the failure's structure leaves the
 * answer open, so that a reply or a file name cannot pose as something else. */
enum sight {
    SEES_STATUS, /* "HTTP 503" or "OData 409", and nothing else. */
    SEES_5XX,    /* The words that come with such a status, or with a SOAP fault under a 2xx. */
    SEES_FAULT,  /* As the next, and under the 400 that carries SOAP 1.2's Sender faults. */
    SEES_NAMES,  /* The words, unless a status other than 500 or 2xx has spoken. */
    SEES_ENDING, /* How a command ended, which stands behind all its words. */
    SEES_WORDS,  /* The words, when there is no status; or the kind, when eoio failed by itself. */
};

enum {
    RETRY = 0,
    DEAD = 1,
    UNKNOWN = 2,
    REFUSAL = 4,
    BLAMELESS = 8,
};

#define KIND(kind) (1U << (kind))

/* Scripts in error pages call setTimeout, and their links offer to reset a password. */
static const char lost_answer[] =
    "(?<!set|clear|run)timed?[ _-]?out(?! of\\b)|deadline[ _]exceeded|"
    "(conn(ection)?|stream|upstream|disconnect)[ _/]?(was |has been )?reset|reset (by|before)\\b|"
    "connection[ _](was |has been )?(\\w+ly )?(closed|aborted|broken|lost|terminat|dropped)|"
    "(closed|lost|dropped) (the )?connection|(socket|other side) (was |is )?closed|"
    "broken ?pipe|\\bE(PIPE|CONNABORTED)\\b|socket hang up|premature(ly)? (close|end)|"
    "unexpected (EOF|end of (stream|file from))|empty (reply|response)|ended prematurely|"
    "(task|operation|request) was cancell?ed|context cancell?ed|took too long|"
    "no (response|reply|answer) (was )?(from|received)|server disconnected|"
    "zero sized reply|ERR_(READ_ERROR|ZERO_SIZE)|"
    "trying to proxy|503:? Application Error|Zeit\\S{1,6}berschreitung|"
    "(failed to|did not) (respond|answer)|NoHttpResponse|bad gateway|guru meditation|"
    "\\b(back[ _-]?end|upstream|origin server|proxy)\\b[\\w ]{0,24}\\b(fail(ed|ure)|error|died)\\b|"
    "\\b(fail(ed|ure)|error)\\b[\\w ]{0,32}\\b(back[ _-]?end|upstream|remote server)\\b";

/* Single sign-on gateways and web application firewalls answer thus with 200. */
static const char gatekeeper[] =
    "<input\\b[^<>]{0,500}\\b(type\\s*=\\s*[\"']?password|name\\s*=\\s*[\"']?SAMLRequest)|"
    "<meta\\b[^<>]{0,500}[\\d;,\\s]url\\s*=[^<>]{0,500}"
    "((log|sign-?)[io]n(?!g)|\\b(sso\\b|saml|o?auth(?!or)|authorize\\b))|"
    "<title\\b[^<>]{0,100}>([^<>]{0,100}[-|:]\\s)?\\s*+"
    "((please )?(log|sign)[ -]?[io]n\\b|access denied|request rejected)|"
    "\\b(log|sign)[ -]?[io]n\\s*</title>|Incapsula incident";

/* The first match gives the verdict, and any match makes the outcome unknown. (*COMMIT) keeps a
 * rule to the first fault in the text, whose message may quote another. */
static const struct builtin {
    unsigned result;
    enum sight sight;
    const char *expression;
    const char *meaning;
    unsigned kinds;
} builtins[] = {
    {RETRY, SEES_ENDING, "(^| )exit status 75\\z", "exit status 75: the command reports an outage",
     0},
    {RETRY | UNKNOWN, SEES_NAMES,
     "\\AHTTP 2\\d\\d (that confirms nothing|ODataException|a part of the batch)",
     "a 2xx that may hide a fault", 0},
    {DEAD, SEES_NAMES, "RETURN\\W+TYPE\\W+[EAX]\\b", "a BAPI reported an error", 0},
    {DEAD | UNKNOWN, SEES_NAMES,
     "\\A(?![\\s\\S]*RETURN\\W+TYPE\\W+[EAX]\\b)[\\s\\S]*RETURN\\W+TYPE\\W+W\\b",
     "a BAPI warned, and may have booked", 0},
    {DEAD | REFUSAL, SEES_FAULT,
     "SOAPFaultException(*COMMIT)\\W+(\\S*Sender )?(\\S*[:}])?"
     "(FailedAuthentication|InvalidSecurity(Token)?|UnsupportedSecurityToken|"
     "SecurityTokenUnavailable|Client\\.Authentication)\\b",
     "a SOAP fault refuses the login", 0},
    {DEAD | BLAMELESS, SEES_FAULT,
     "SOAPFaultException(*COMMIT)\\W+(\\S*Sender )?(\\S*[:}])?"
     "(VersionMismatch|MustUnderstand|ActionNotSupported|DestinationUnreachable)\\b",
     "a SOAP fault blames the protocol or the action", 0},
    /* Java puts "Client received" before every fault. */
    {DEAD, SEES_NAMES,
     "(SOAP ?Fault\\w*+|:Fault>)(*COMMIT)"
     "(\\W*|((?![:}] ?(Server|Receiver)\\b)[\\s\\S])*?(\\b(fault ?)?code|:Value)\\W+)(\\S*[:}])?"
     "(Client(?! received)|Sender|VersionMismatch|MustUnderstand|DataEncodingUnknown)\\b(?!:\\w)",
     "a SOAP fault blames the sender", 0},
    {RETRY, SEES_NAMES, "SOAPFaultException", "a SOAP fault does not blame the sender", 0},

    {DEAD | REFUSAL, SEES_NAMES, "CredentialNotFoundException", "a credential is missing", 0},
    {DEAD | REFUSAL, SEES_NAMES,
     "FATAL:.*(authentication failed for user|no pg_hba\\.conf entry|"
     "(role|database) \".*\" does not exist)|no password supplied|"
     "(SQL ?STATE\\W+|FATAL:\\s+)28(000|P01)\\b|\\bORA-0*(1017|2800[01])\\b|\\b1045 \\(28000\\)",
     "the database refused the login", 0},
    {RETRY, SEES_NAMES,
     "ERROR:\\s+(\\w{5}: )?(deadlock detected|could not serialize access|could not obtain lock)|"
     "SQL ?STATE\\W+40(001|P01)\\b",
     "the database rolled back for another's sake", 0},
    {DEAD | BLAMELESS, SEES_NAMES,
     "SQLSyntaxErrorException|JDBCCreatorException|\\bORA-0*(942|904)\\b|"
     "ERROR:\\s+((relation|table|column|function|procedure|operator|schema|type) .*does not exist|"
     "syntax error at )|(SQL ?STATE\\W+|ERROR:\\s+(?=\\w{5}: ))42[\\dP]\\d\\d\\b",
     "the statement does not fit the database", 0},
    {DEAD, SEES_NAMES,
     "ERROR:\\s+(.* violates [\\w -]+ constraint|invalid input (syntax|value)|value too long|"
     "invalid byte sequence|numeric field overflow|.*\\bout of range|division by zero)|"
     "(SQL ?STATE\\W+|ERROR:\\s+(?=\\w{5}: ))2[23][\\dP]\\d\\w\\b",
     "the data does not fit the database", 0},
    {RETRY, SEES_NAMES, "RfcCommunicationException|RfcLogonException.*time[d ]*out",
     "the RFC partner was not reached", 0},
    {DEAD | REFUSAL, SEES_NAMES, "RfcLogonException", "the RFC logon was refused", 0},
    {DEAD, SEES_NAMES, "AbapException", "the ABAP function refused", 0},
    {RETRY | UNKNOWN, SEES_NAMES,
     "SocketTimeoutException(?!:\\s*connect)|\\bORA-0*31(13|35)\\b|"
     "connection to server was lost|terminating connection (due to|because of)|SSL SYSCALL error|"
     "connection has been closed unexpectedly|could not receive data from server|"
     "I/O error occurred while sending to the backend|server has gone away|"
     "SQL ?STATE\\W+(0800[67]|40003|57P0[12])\\b",
     "the answer never came", 0},
    {RETRY, SEES_NAMES, "JDBC(Connection|Transient|DataSource)Exception",
     "the database is busy or away", 0},

    {DEAD, SEES_STATUS, "OData 409", "OData 409: the entity is in conflict", 0},
    {RETRY, SEES_STATUS, "4(08|09|23|25|29)", "HTTP 408, 409, 423, 425 and 429 pass", 0},
    {DEAD | REFUSAL, SEES_STATUS, "40[17]", "HTTP 401 and 407: the login was refused", 0},
    {DEAD | BLAMELESS, SEES_STATUS, "4(0[2-6]|1[01457]|2[168]|31)",
     "HTTP 4xx: the URL, the method, a header or our rights are at fault", 0},
    {DEAD, SEES_STATUS, "4\\d\\d", "HTTP 4xx: the request is at fault", 0},
    {DEAD | UNKNOWN | BLAMELESS, SEES_STATUS, "30[23]", "HTTP 302 and 303 may follow a booking", 0},
    {DEAD | BLAMELESS, SEES_STATUS, "3\\d\\d", "HTTP 3xx: redirects are not followed", 0},
    {RETRY | UNKNOWN, SEES_STATUS, "5(0[24]|2\\d|9[89])",
     "HTTP 502, 504, 520 to 529, 598 and 599: a gateway lost the answer", 0},
    {RETRY | UNKNOWN, SEES_5XX, lost_answer,
     "a 5xx tells of a time-out, a reset or a failed back end", 0},
    {RETRY | UNKNOWN, SEES_5XX, "\\AHTTP 5\\d\\d that took ",
     "a 5xx after 10 s or more may be a gateway's time-out", 0},
    {RETRY | REFUSAL, SEES_STATUS, "511", "HTTP 511: the network wants a login", 0},
    {RETRY, SEES_STATUS, "[5-9]\\d\\d", "HTTP 5xx: the server is in trouble", 0},

    {DEAD | REFUSAL, SEES_WORDS,
     "login (was )?refused|host key(?! for IP)|certificate.* not (trusted|accepted)|"
     "certificate verify failed|SSL certificate problem|permission denied \\((publickey|password)",
     "a login, host key or certificate was not accepted", KIND(ERROR_REFUSED)},
    {DEAD | BLAMELESS, SEES_WORDS, "permission denied", "permission is denied", KIND(ERROR_DENIED)},
    {DEAD | BLAMELESS, SEES_WORDS, "no such folder|SFTP.*no such file", "the folder is missing",
     KIND(ERROR_NOT_FOUND)},
    {DEAD | BLAMELESS, SEES_WORDS, "operation (not |un)supported", "the server cannot do this",
     KIND(ERROR_UNSUPPORTED)},
    {RETRY | UNKNOWN, SEES_WORDS,
     "read timed out|connection reset|broken pipe|empty reply|operation timed out after|"
     "closed the connection unexpectedly|lost connection|no answer to the request|command was "
     "killed",
     "the answer never came", 0},
    {RETRY, SEES_WORDS, "ConnectException|connection refused|cannot connect|no route to host",
     "the target cannot be reached", KIND(ERROR_UNREACHABLE)},
    {RETRY, SEES_WORDS, "SFTP: failure|no space left", "a failure that may pass", ~0U},
};

/* Only the first status in a text counts, and only a number that is introduced as one. Straight
 * after an OData exception's name that is a number which counts nothing and is no part of another.
 */
static const char status_expression[] =
    "(?|\\bHTTP(?:/[\\d.]+)?(?: status| error| response)?(?: code)?:? ()|"
    "URL returned error: ()|"
    "HTTPError: ()|"
    "(OData)\\w*(?:Exception|Error)(?:"
    "\\W+(?=\\d+(?:\\s*$|\\s*[^\\w\\s](?!\\d)| (?:for|on|from|while|when|bad|unauthori[sz]ed|"
    "forbidden|not|method|proxy|request|conflict|gone|precondition|payload|content|unsupported|"
    "unprocessable|locked|too|internal|service|gateway)\\b))|"
    ".*?(?:\\b(?:status|response)[ _]?code\\W+|\\bstatus\\W+|\\bHTTP(?:/[\\d.]+)?\\W+|"
    "[([](?=\\d+[])]))))"
    "([1-5]\\d\\d)\\b( ODataException)?";

static const unsigned state_results[] = {
    [SQL_VERDICT_OUTAGE] = RETRY,
    [SQL_VERDICT_RETRY] = RETRY,
    [SQL_VERDICT_DEAD] = DEAD,
    [SQL_VERDICT_MISFIT] = DEAD | BLAMELESS,
    [SQL_VERDICT_REFUSAL] = DEAD | REFUSAL,
};

struct rule {
    unsigned result;
    pcre2_code *code;
    char *name;
};

struct classifier {
    struct rule *own; /* The user's. */
    size_t own_count;
    struct rule builtin[COUNT_OF(builtins)];
    pcre2_code *status;
    bool default_dead;
};

/* A failure as the built-in rules see it. */
struct view {
    const char *words;
    int status;
    bool odata;
    bool by_kind;
    bool by_state; /* Only `sql` counts. */
    struct sql_judgement sql;
    bool command;
    enum error_kind kind;
};

static pcre2_code *compile(const char *expression, uint32_t options, struct error *err)
{
    return regex_compile(expression, options | PCRE2_CASELESS | PCRE2_MULTILINE, PCRE2_NEWLINE_LF,
                         err);
}

static int search(const pcre2_code *code, const char *text, pcre2_match_data *match)
{
    enum {
        STEP_LIMIT = 10000000
    };
    return regex_match(code, text, strlen(text), STEP_LIMIT, match);
}

static bool matches(const pcre2_code *code, const char *text, pcre2_match_data *match)
{
    return search(code, text, match) >= 0;
}

/* The first words of `text` that match a fixed expression, or NULL. */
static char *find(const char *expression, const char *text)
{
    struct error none = {0};
    pcre2_code *code = memory_must(compile(expression, 0, &none));
    pcre2_match_data *match = memory_must(pcre2_match_data_create(1, NULL));
    const PCRE2_SIZE *found = pcre2_get_ovector_pointer(match);
    char *words =
        matches(code, text, match) ? text_slice(text + found[0], found[1] - found[0]) : NULL;
    pcre2_match_data_free(match);
    pcre2_code_free(code);
    return words;
}

/* "order #7" and "order # \d+" are not how people write comments. */
static bool lacks_comment(const char *line, const char *place, struct error *err)
{
    char *mark = find("\\(\\?x(*COMMIT)(*FAIL)|(  |\t)\\K[#;]|"
                      " \\K[#;](?= +[a-z]|[ #;a-z][^\\\\()[\\]{}$*+|]*$)",
                      line);
    bool lacks = !mark || error_set(err, ERROR_USAGE,
                                    "%s: a comment needs a line of its own. If the %s is part of "
                                    "the expression, write \\%s",
                                    place, mark, mark);
    free(mark);
    return lacks;
}

static bool take_word(const char **line, const char *word)
{
    size_t size = strlen(word);
    if (strncasecmp(*line, word, size) != 0 || !strchr(" \t", (*line)[size]))
        return false;
    *line += size + strspn(*line + size, " \t");
    return true;
}

static bool add_own(struct classifier *classifier, const char *line, const char *place,
                    struct error *err)
{
    const char *rest = line;
    struct rule rule = {.result = take_word(&rest, "dead") ? DEAD : RETRY};
    if (rule.result == RETRY && !take_word(&rest, "retry"))
        return error_set(err, ERROR_USAGE, "%s: a rule starts with retry or dead", place);
    if (take_word(&rest, "unknown"))
        rule.result |= UNKNOWN;
    if (!*rest)
        return error_set(err, ERROR_USAGE, "%s: the rule lacks its expression", place);
    if (!lacks_comment(line, place, err))
        return false;
    rule.code = compile(rest, REGEX_COUNTED, err);
    if (!rule.code)
        return error_wrap(err, "%s", place);
    rule.name = text_format("%s: %s", place, line);
    classifier->own = memory_grow(classifier->own, classifier->own_count, sizeof rule);
    classifier->own[classifier->own_count++] = rule;
    return true;
}

/* Rules get copied from web pages, with no-break spaces. */
static char *plain_line(const char *start, size_t size)
{
    struct buffer line = {0};
    for (const char *at = start; at < start + size; at++) {
        bool no_break = text_starts(at, "\xc2\xa0");
        at += no_break;
        if (line.size || !(no_break || strchr(" \t", *at)))
            buffer_add(&line, no_break ? " " : at, 1);
    }
    while (line.size && strchr(" \t", line.data[line.size - 1]))
        buffer_cut(&line, line.size - 1);
    return buffer_take(&line);
}

static bool read_own(struct classifier *classifier, const char *rules, const char *origin,
                     struct error *err)
{
    bool ok = true;
    for (size_t number = 1; ok && *rules; number++) {
        size_t size = strcspn(rules, "\r\n");
        char *line = plain_line(rules, size);
        rules += size + (text_starts(rules + size, "\r\n") ? 2 : rules[size] != '\0');
        char *place = text_format("%s:%zu", origin ? origin : "rules", number);
        ok = !*line || strchr("#;", *line) || add_own(classifier, line, place, err);
        free(place);
        free(line);
    }
    return ok;
}

struct classifier *classifier_new(const char *rules, const char *origin, bool default_dead,
                                  struct error *err)
{
    struct classifier *classifier = memory_new(1, sizeof *classifier);
    classifier->default_dead = default_dead;
    classifier->status = memory_must(compile(status_expression, 0, err));
    for (size_t i = 0; i < COUNT_OF(builtins); i++)
        classifier->builtin[i] = (struct rule){
            .result = builtins[i].result,
            .code = memory_must(compile(builtins[i].expression, 0, err)),
            .name = text_format("built-in: %s", builtins[i].meaning),
        };
    if (!rules || read_own(classifier, rules, origin, err))
        return classifier;
    classifier_free(classifier);
    return NULL;
}

static void free_rules(struct rule *rules, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        pcre2_code_free(rules[i].code);
        free(rules[i].name);
    }
}

void classifier_free(struct classifier *classifier)
{
    if (!classifier)
        return;
    free_rules(classifier->own, classifier->own_count);
    free_rules(classifier->builtin, COUNT_OF(builtins));
    pcre2_code_free(classifier->status);
    free(classifier->own);
    free(classifier);
}

static struct view view_of(const struct classifier *classifier, const struct failure *failure,
                           pcre2_match_data *match)
{
    struct view view = {.words = failure->error.text ? failure->error.text : "",
                        .command =
                            failure->source == FAILURE_COMMAND || failure->source == FAILURE_TEXT,
                        .kind = failure->error.kind};
    if (failure->source == FAILURE_HTTP || failure->source == FAILURE_ODATA) {
        view.status = failure->code;
        view.odata = failure->source == FAILURE_ODATA;
        view.by_kind = !failure->code;
    } else if ((failure->source == FAILURE_DATABASE || failure->source == FAILURE_TEXT) &&
               sqlstate_judge(view.words, &view.sql) &&
               (view.kind == ERROR_FAILED || view.sql.verdict == SQL_VERDICT_OUTAGE ||
                (view.kind == ERROR_REFUSED && view.sql.verdict == SQL_VERDICT_REFUSAL))) {
        view.by_state = true;
    } else if (failure->source == FAILURE_FOLDER || failure->source == FAILURE_DATABASE ||
               (failure->source == FAILURE_COMMAND && view.kind == ERROR_UNREACHABLE &&
                !failure->code)) {
        view.by_kind = true;
    } else if (matches(classifier->status, view.words, match)) {
        const PCRE2_SIZE *groups = pcre2_get_ovector_pointer(match);
        view.status = (int)strtol(view.words + groups[4], NULL, 10);
        view.odata = groups[3] > groups[2] || groups[1] > groups[5];
    }
    return view;
}

static bool applies(const struct builtin *builtin, const pcre2_code *code, const struct view *view,
                    pcre2_match_data *match)
{
    if (view->by_kind)
        return builtin->kinds & KIND(view->kind);
    if (builtin->sight == SEES_STATUS) {
        char status[32];
        snprintf(status, sizeof status, "%s %d", view->odata ? "OData" : "HTTP", view->status);
        return matches(code, status, match);
    }
    bool names = view->status < 300 || view->status == 500;
    const bool open[] = {
        [SEES_5XX] = view->status >= 500 ||
                     (view->status / 100 == 2 && strstr(view->words, "SOAPFaultException")),
        [SEES_FAULT] = names || view->status == 400,
        [SEES_NAMES] = names,
        [SEES_ENDING] = view->command,
        [SEES_WORDS] = view->status == 0,
    };
    return open[builtin->sight] && matches(code, view->words, match);
}

static void heed(struct judgement *judgement, const struct rule *rule)
{
    judgement->unknown |= (rule->result & UNKNOWN) != 0;
    if (!judgement->rule) {
        judgement->rule = rule->name;
        judgement->dead = rule->result & DEAD;
        judgement->blameless = rule->result & BLAMELESS;
    }
}

struct judgement classifier_judge(const struct classifier *classifier,
                                  const struct failure *failure)
{
    pcre2_match_data *match = memory_must(pcre2_match_data_create(4, NULL));
    struct view view = view_of(classifier, failure, match);
    struct judgement judgement = {.unknown = failure->unknown,
                                  .refusal = view.kind == ERROR_REFUSED};
    for (size_t i = 0; i < classifier->own_count; i++) {
        const struct rule *rule = &classifier->own[i];
        int found = search(rule->code, view.words, match);
        if (found >= 0)
            heed(&judgement, rule);
        /* A rule that was given up on might have said that the file may have arrived. */
        judgement.unknown |= found == PCRE2_ERROR_MATCHLIMIT && (rule->result & UNKNOWN);
    }
    /* Words may come from a file, so a user's rule can lay the blame back on that. */
    bool blamed = judgement.dead;
    if (view.by_state && view.sql.rule) {
        unsigned result = state_results[view.sql.verdict];
        heed(&judgement, &(struct rule){result, .name = (char *)view.sql.rule});
        judgement.refusal |= !blamed && (result & REFUSAL);
    }
    for (size_t i = 0, found = 0; !view.by_state && i < COUNT_OF(builtins); i++) {
        if (!applies(&builtins[i], classifier->builtin[i].code, &view, match))
            continue;
        heed(&judgement, &classifier->builtin[i]);
        judgement.refusal |= !found++ && !blamed && (builtins[i].result & REFUSAL);
    }
    pcre2_match_data_free(match);
    if (!judgement.rule) {
        judgement.rule = "default: no rule matches";
        judgement.dead = classifier->default_dead;
    }
    return judgement;
}

char *classifier_lost_answer(const char *reply)
{
    return find(lost_answer, reply);
}

bool classifier_is_gatekeeper(const char *page)
{
    char *words = find(gatekeeper, page);
    bool found = words;
    free(words);
    return found;
}
