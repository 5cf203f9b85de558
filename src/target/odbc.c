#include "eoio/target/odbc.h"

#include "eoio/base/secret.h"
#include "eoio/base/world.h"
#include "eoio/core/sqlstate.h"
#include "eoio/target/connection_string.h"
#include "eoio/target/sql_token.h"

#include <inttypes.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LONGEST_NAME = 1024,
    LONGEST_MESSAGE = 8192,
    MOST_RECORDS = 8,
    RESULT_PIECE = 4096,
};

/* Drivers put their names, versions and connection numbers in front. */
static const char *bare_words(const char *message)
{
    while ((*message == '[' && strchr(message, ']')) ||
           (text_starts(message, "(conn=") && strchr(message, ')')))
        message = strchr(message, *message == '[' ? ']' : ')') + 1;
    return message;
}

static bool fail(struct odbc *odbc, SQLSMALLINT type, SQLHANDLE handle, struct error *err)
{
    static const char tail[] = ";\nError while ";
    struct buffer all = {0};
    char state[SQL_SQLSTATE_SIZE + 1] = "HY000";
    SQLINTEGER code = 0;
    bool decided = false;
    for (int i = 1; i <= MOST_RECORDS; i++) {
        char its_state[sizeof state] = "";
        char message[LONGEST_MESSAGE] = "";
        SQLINTEGER its_code = 0;
        SQLSMALLINT size = 0;
        if (!SQL_SUCCEEDED(odbc->sql.GetDiagRec(type, handle, (SQLSMALLINT)i, (SQLCHAR *)its_state,
                                                &its_code, (SQLCHAR *)message, sizeof message - 1,
                                                &size)))
            break;
        /* Warnings and notices may come first. */
        if (!decided && strlen(its_state) == SQL_SQLSTATE_SIZE) {
            memcpy(state, its_state, sizeof state);
            code = its_code;
            decided = !text_starts(state, "00") && !text_starts(state, "01");
        }
        const char *words = bare_words(message);
        const char *end = strstr(words, tail);
        buffer_format(&all, "%.*s ", (int)(end ? (size_t)(end - words) : strlen(words)), words);
    }
    char *words = scrubber_words(&odbc->scrubber, &all);
    /* PostgreSQL has no codes, and those of its driver mean nothing to its users. */
    bool coded = !(odbc->dialect->syntax & SYNTAX_POSTGRESQL);
    char *text = sqlstate_text(state, odbc->dialect->name, coded ? code : 0,
                               *words ? words : "the driver gives no reason");
    struct sql_judgement judgement;
    sqlstate_judge(text, &judgement);
    error_set(err,
              judgement.verdict == SQL_VERDICT_OUTAGE    ? ERROR_UNREACHABLE
              : judgement.verdict == SQL_VERDICT_REFUSAL ? ERROR_REFUSED
                                                         : ERROR_FAILED,
              "%s", text);
    free(text);
    free(words);
    buffer_free(&all);
    return false;
}

/* MariaDB's driver goes by the SQLSTATE, and so calls some of the server's errors warnings, such as
 * that about "12 euros" for a number. The statement has failed all the same. */
static bool is_success(const struct odbc *odbc, SQLSMALLINT type, SQLHANDLE handle,
                       SQLRETURN result)
{
    if (result != SQL_SUCCESS_WITH_INFO || !odbc->dialect->is_mariadb)
        return SQL_SUCCEEDED(result);
    SQLCHAR state[SQL_SQLSTATE_SIZE + 1];
    SQLINTEGER code = 0;
    SQLSMALLINT size = 0;
    odbc->sql.GetDiagRec(type, handle, 1, state, &code, NULL, 0, &size);
    return !code;
}

static bool answered(struct odbc *odbc, SQLRETURN result, struct error *err)
{
    odbc->pulse(odbc->context);
    return is_success(odbc, SQL_HANDLE_DBC, odbc->connection, result) ||
           fail(odbc, SQL_HANDLE_DBC, odbc->connection, err);
}

bool odbc_succeeded(struct odbc *odbc, SQLHSTMT statement, SQLRETURN result, struct error *err)
{
    odbc->pulse(odbc->context);
    return is_success(odbc, SQL_HANDLE_STMT, statement, result) || result == SQL_NO_DATA ||
           fail(odbc, SQL_HANDLE_STMT, statement, err);
}

bool odbc_new_statement(struct odbc *odbc, SQLHSTMT *statement, struct error *err)
{
    return answered(odbc, odbc->sql.AllocHandle(SQL_HANDLE_STMT, odbc->connection, statement), err);
}

static bool read_value(struct odbc *odbc, SQLHSTMT statement, int column, struct texts *results,
                       struct error *err)
{
    struct buffer value = {0};
    SQLRETURN result = SQL_SUCCESS_WITH_INFO;
    for (SQLLEN left = RESULT_PIECE;
         SQL_SUCCEEDED(result) && (left >= RESULT_PIECE || left == SQL_NO_TOTAL);) {
        char piece[RESULT_PIECE] = "";
        result = odbc->sql.GetData(statement, (SQLUSMALLINT)column, SQL_C_CHAR, piece, sizeof piece,
                                   &left);
        buffer_text(&value, piece);
    }
    texts_add(results, value.size ? value.data : "");
    buffer_free(&value);
    return odbc_succeeded(odbc, statement, result, err);
}

static bool read_rows(struct odbc *odbc, SQLHSTMT statement, struct texts *results,
                      struct error *err)
{
    SQLSMALLINT columns = 0;
    SQLRETURN result = odbc->sql.NumResultCols(statement, &columns);
    while (columns && SQL_SUCCEEDED(result) &&
           is_success(odbc, SQL_HANDLE_STMT, statement, result = odbc->sql.Fetch(statement)))
        for (int column = 1; results && column <= columns; column++)
            if (!read_value(odbc, statement, column, results, err))
                return false;
    return odbc_succeeded(odbc, statement, result, err);
}

bool odbc_executed(struct odbc *odbc, SQLHSTMT statement, SQLRETURN result, struct texts *results,
                   struct error *err)
{
    bool ok = true;
    while (is_success(odbc, SQL_HANDLE_STMT, statement, result) &&
           (ok = read_rows(odbc, statement, results, err)))
        result = odbc->sql.MoreResults(statement);
    ok = ok && odbc_succeeded(odbc, statement, result, err);
    odbc->sql.FreeStmt(statement, SQL_CLOSE);
    return ok;
}

bool odbc_run(struct odbc *odbc, const char *sql, struct texts *results, struct error *err)
{
    SQLHSTMT statement = NULL;
    if (!odbc_new_statement(odbc, &statement, err))
        return false;
    bool ok = odbc_executed(odbc, statement,
                            odbc->sql.ExecDirect(statement, (SQLCHAR *)sql, SQL_NTS), results, err);
    odbc->sql.FreeHandle(SQL_HANDLE_STMT, statement);
    return ok;
}

/* Takes NULL. */
static bool run_limits(struct odbc *odbc, const char *text, struct error *err)
{
    char *sql = sql_dialect_limit(text, odbc->timeout);
    bool ok = !*sql || odbc_run(odbc, sql, NULL, err);
    free(sql);
    return ok;
}

char *odbc_info(struct odbc *odbc, SQLUSMALLINT what)
{
    char text[LONGEST_NAME] = "";
    SQLSMALLINT size = 0;
    odbc->sql.GetInfo(odbc->connection, what, text, sizeof text - 1, &size);
    return text_copy(text);
}

/* What the "Driver" of that section of unixODBC's files says, or else `section` itself. Frees it.
 */
static char *follow(const struct odbc *odbc, char *section, const char *file)
{
    char driver[LONGEST_NAME] = "";
    if (*section)
        odbc->sql.GetPrivateProfileString(section, "Driver", "", driver, sizeof driver - 1, file);
    if (*driver)
        text_replace(&section, driver);
    return section;
}

static const struct sql_dialect *dialect_of_driver(const struct odbc *odbc, const char *string)
{
    char *driver = connection_string_get(string, "Driver");
    char *source = connection_string_get(string, "DSN");
    if (!driver)
        driver = follow(odbc, text_copy(source ? source : ""), "odbc.ini");
    driver = follow(odbc, driver, "odbcinst.ini");
    const char *slash = strrchr(driver, '/');
    const struct sql_dialect *dialect = sql_dialect_named(slash ? slash + 1 : driver);
    free(source);
    free(driver);
    return dialect;
}

/* As it disconnects, PostgreSQL's driver goes back to Debian's setting and starts a log in /tmp,
 * for one line. Each connection would leave such a file. */
static char *stray_log_of(const struct odbc *odbc, const char *string)
{
    char *wish = connection_string_get(string, "CommLog");
    bool stray = !wish && odbc->dialect->syntax & SYNTAX_POSTGRESQL;
    const struct passwd *user = stray ? getpwuid(getuid()) : NULL;
    free(wish);
    return stray ? text_format("/tmp/psqlodbc_eoio_%s%d.log", user ? user->pw_name : "", getpid())
                 : NULL;
}

static bool log_in(struct odbc *odbc, const char *string, const char *password, bool checking,
                   struct error *err)
{
    const struct sql_dialect *dialect = odbc->dialect;
    char *usual = sql_dialect_limit(dialect->options, odbc->timeout);
    char *options = text_format("%s;%s", usual,
                                checking && dialect->check_options ? dialect->check_options : "");
    char *whole = connection_string_complete(string, options, password);
    odbc->connected = answered(odbc,
                               odbc->sql.DriverConnect(odbc->connection, NULL, (SQLCHAR *)whole,
                                                       SQL_NTS, NULL, 0, NULL, SQL_DRIVER_NOPROMPT),
                               err);
    secret_forget(whole);
    free(options);
    free(usual);
    return odbc->connected;
}

static bool is_lasting(struct odbc *odbc, struct error *err)
{
    struct texts file = {0};
    bool ok = !odbc->dialect->file || odbc_run(odbc, odbc->dialect->file, &file, err);
    if (ok && file.count && !*file.items[0])
        ok = error_set(err, ERROR_REFUSED,
                       "odbc names no file, so the rows would be lost. Add Database=FILE");
    texts_free(&file);
    return ok;
}

static bool set_up(struct odbc *odbc, struct error *err)
{
    char *system = odbc_info(odbc, SQL_DBMS_NAME);
    odbc->dialect = sql_dialect_named(system);
    free(system);
    return is_lasting(odbc, err) && run_limits(odbc, odbc->dialect->session, err) &&
           answered(odbc,
                    odbc->sql.SetConnectAttr(odbc->connection, SQL_ATTR_AUTOCOMMIT,
                                             (SQLPOINTER)SQL_AUTOCOMMIT_OFF, 0),
                    err);
}

bool odbc_connect(struct odbc *odbc, const char *string, const char *password, bool checking,
                  struct error *err)
{
    if (!libodbc_load(&odbc->sql, err))
        return false;
    const struct libodbc *sql = &odbc->sql;
    scrubber_learn(&odbc->scrubber, password);
    odbc->dialect = dialect_of_driver(odbc, string);
    odbc->stray_log = stray_log_of(odbc, string);
    if (!SQL_SUCCEEDED(sql->AllocHandle(SQL_HANDLE_ENV, NULL, &odbc->environment)) ||
        !SQL_SUCCEEDED(sql->SetEnvAttr(odbc->environment, SQL_ATTR_ODBC_VERSION,
                                       (SQLPOINTER)SQL_OV_ODBC3, 0)) ||
        !SQL_SUCCEEDED(sql->AllocHandle(SQL_HANDLE_DBC, odbc->environment, &odbc->connection)))
        return error_set(err, ERROR_UNREACHABLE, "unixODBC does not start");
    if (log_in(odbc, string, password, checking, err) && set_up(odbc, err))
        return true;
    bool lacking = strstr(err->text, "Can't open lib") || text_starts(err->text, "SQLSTATE IM002");
    err->kind = lacking || err->kind == ERROR_REFUSED ? ERROR_REFUSED : ERROR_UNREACHABLE;
    return lacking ? error_wrap(err,
                                "the driver or DSN is not installed (odbcinst -q -d lists drivers)")
                   : error_wrap(err, "cannot connect");
}

void odbc_close(struct odbc *odbc)
{
    if (odbc->connected) {
        odbc->sql.EndTran(SQL_HANDLE_DBC, odbc->connection, SQL_ROLLBACK);
        odbc->sql.Disconnect(odbc->connection);
    }
    if (odbc->connection)
        odbc->sql.FreeHandle(SQL_HANDLE_DBC, odbc->connection);
    if (odbc->environment)
        odbc->sql.FreeHandle(SQL_HANDLE_ENV, odbc->environment);
    if (odbc->stray_log)
        unlink(odbc->stray_log);
    free(odbc->stray_log);
    free(odbc->branch);
    scrubber_free(&odbc->scrubber);
    *odbc = (struct odbc){odbc->timeout, odbc->pulse, .context = odbc->context};
}

static bool steer_branch(struct odbc *odbc, const char *verb, const char *manner, struct error *err)
{
    char *sql = text_format("XA %s '%s'%s", verb, odbc->branch, manner);
    bool ok = odbc_run(odbc, sql, NULL, err);
    free(sql);
    return ok;
}

/* A procedure of MariaDB's may commit its caller's transaction, and with it keys whose rows are
 * still to come. Within an XA transaction that is an error. */
bool odbc_begin(struct odbc *odbc, bool calls, struct error *err)
{
    if (!calls || !odbc->dialect->is_mariadb)
        return run_limits(odbc, odbc->dialect->begin, err);
    odbc->branch = text_format("eoio-%" PRIx64, world_real.random(&world_real));
    return steer_branch(odbc, "START", "", err);
}

bool odbc_commit(struct odbc *odbc, struct error *err)
{
    if (!odbc->branch)
        return answered(odbc, odbc->sql.EndTran(SQL_HANDLE_DBC, odbc->connection, SQL_COMMIT), err);
    if (!steer_branch(odbc, "END", "", err) || !steer_branch(odbc, "COMMIT", " ONE PHASE", err))
        return false;
    text_replace(&odbc->branch, NULL);
    return true;
}

/* Fails with the first of MariaDB's present warnings that has one of these codes. */
static bool lacks_warning(struct odbc *odbc, const char *codes, struct error *err)
{
    enum {
        LEVEL,
        CODE,
        WORDS,
        COLUMNS
    };
    struct texts all = {0};
    bool ok = odbc_run(odbc, "SHOW WARNINGS", &all, err);
    for (size_t i = 0; ok && i + COLUMNS <= all.count; i += COLUMNS) {
        char **warning = all.items + i;
        struct sql_token code = {SQL_TOKEN_WORD, warning[CODE], strlen(warning[CODE])};
        if (text_equal(warning[LEVEL], "Note") || !sql_token_is(&code, codes))
            continue;
        struct buffer said = {0};
        buffer_text(&said, warning[WORDS]);
        char *words = scrubber_words(&odbc->scrubber, &said);
        char *text =
            sqlstate_text("22000", odbc->dialect->name, strtol(warning[CODE], NULL, 10), words);
        ok = error_set(err, ERROR_FAILED, "%s", text);
        free(text);
        free(words);
        buffer_free(&said);
    }
    texts_free(&all);
    return ok;
}

/* A duplicate key is not among them, since that is what IGNORE is written for. */
bool odbc_kept_values(struct odbc *odbc, struct error *err)
{
    return lacks_warning(odbc, "1048 1264 1265 1292 1300 1364 1366 1406 1411 1452 1526 1918 4025",
                         err);
}

/* Only a statement that reads a table does that. */
static bool clear_warnings(struct odbc *odbc, struct error *err)
{
    return odbc_run(odbc, "SELECT 1 FROM (SELECT 1) AS one", NULL, err);
}

/* MariaDB tells of what it could not undo only by a warning. */
static bool has_undone_all(struct odbc *odbc, struct error *err)
{
    struct sql_judgement judgement;
    if (lacks_warning(odbc, "1196", err))
        return true;
    if (sqlstate_judge(err->text, &judgement) && text_equal(judgement.state, "22000"))
        error_set(err, ERROR_REFUSED,
                  "the statements have written to a table that knows no transactions, and "
                  "what they wrote there has stayed. Remove those rows, and give the table "
                  "ENGINE=InnoDB");
    return false;
}

bool odbc_begin_trial(struct odbc *odbc, struct error *err)
{
    return odbc_run(odbc, "SAVEPOINT eoio_trial", NULL, err);
}

bool odbc_undo_trial(struct odbc *odbc, struct error *err)
{
    return clear_warnings(odbc, err) &&
           odbc_run(odbc, "ROLLBACK TO SAVEPOINT eoio_trial", NULL, err) &&
           has_undone_all(odbc, err);
}

bool odbc_rollback(struct odbc *odbc, struct error *err)
{
    if (!odbc->dialect->is_mariadb)
        return answered(odbc, odbc->sql.EndTran(SQL_HANDLE_DBC, odbc->connection, SQL_ROLLBACK),
                        err);
    struct error over = {0};
    clear_warnings(odbc, &over);
    if (odbc->branch)
        steer_branch(odbc, "END", "", &over);
    error_clear(&over);
    bool ok = odbc->branch ? steer_branch(odbc, "ROLLBACK", "", err)
                           : odbc_run(odbc, "ROLLBACK", NULL, err);
    text_replace(&odbc->branch, NULL);
    return ok && has_undone_all(odbc, err);
}
