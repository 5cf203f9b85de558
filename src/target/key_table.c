#include "eoio/target/key_table.h"

#include "eoio/base/digest.h"
#include "eoio/base/table.h"
#include "eoio/base/world.h"
#include "eoio/core/number.h"
#include "eoio/core/sqlstate.h"
#include "eoio/target/engines.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    PRUNED_AT_ONCE = 5000
};

static const char *or_nothing(const char *text)
{
    return text ? text : "";
}

/* `values` lies between `before` and `after`. Frees `before`. */
static struct sql_query *query_of(struct odbc *odbc, char *before, const char *values,
                                  const char *after)
{
    struct statement statement = {.sql = text_format("%s%s%s", before, values, after),
                                  .values = strlen(before),
                                  .values_end = strlen(before) + strlen(values)};
    for (const char *at = values; (at = strchr(at, '?')); at++)
        statement.count++;
    struct sql_query *query = sql_query_new(odbc, &statement, true);
    free(statement.sql);
    free(before);
    return query;
}

static struct sql_query *insertion(const struct key_table *table, const char *after)
{
    return query_of(
        table->odbc,
        text_format("INSERT INTO %s (delivery_key, job, delivered_at) VALUES ", table->name),
        "(?, ?, ?)", after);
}

/* Takes over `sql`. */
static bool run(struct key_table *table, char *sql, struct error *err)
{
    bool ok = odbc_run(table->odbc, sql, NULL, err);
    free(sql);
    return ok;
}

/* Makes it of that `kind`, unless the connection is at fault. */
static bool blame_table(const struct key_table *table, enum error_kind kind, struct error *err)
{
    if (err->kind == ERROR_UNREACHABLE || err->kind == ERROR_REFUSED)
        return false;
    err->kind = kind;
    return error_wrap(err, "the table %s", table->name);
}

/* Of a failure in setting the table up: only a person can mend it, unless it may pass. */
static enum error_kind kind_of_fault(const struct error *err)
{
    struct sql_judgement judgement;
    if (err->kind != ERROR_FAILED)
        return err->kind;
    bool passes = sqlstate_judge(err->text, &judgement) &&
                  (judgement.verdict == SQL_VERDICT_RETRY || judgement.verdict == SQL_VERDICT_OPEN);
    return passes ? ERROR_UNREACHABLE : ERROR_REFUSED;
}

/* Ends a transaction that has gone `ok` or not. The first failure is the one that is told. */
static bool roll_back(struct key_table *table, bool ok, struct error *err)
{
    struct error later = {0};
    ok = odbc_rollback(table->odbc, ok ? err : &later) && ok;
    error_clear(&later);
    return ok;
}

static bool is_readable(struct key_table *table, struct error *err)
{
    bool ok =
        odbc_begin(table->odbc, false, err) &&
        run(table,
            text_format("SELECT delivery_key, job, delivered_at FROM %s WHERE 1 = 0", table->name),
            err);
    return roll_back(table, ok, err);
}

bool key_table_answers(struct key_table *table)
{
    struct error why = {0};
    bool answers = is_readable(table, &why);
    error_clear(&why);
    return answers;
}

/* The second index serves pruning. As a constraint, it needs no statement of its own. */
static char *definition(const struct key_table *table)
{
    const struct sql_dialect *dialect = table->odbc->dialect;
    return text_format("CREATE TABLE %s (delivery_key VARCHAR(64) NOT NULL PRIMARY KEY, "
                       "job VARCHAR(255) NOT NULL, delivered_at %s NOT NULL, "
                       "UNIQUE (job, delivered_at, delivery_key))%s",
                       table->name, dialect->big_integer, or_nothing(dialect->table_options));
}

static bool ask_administrator(const struct key_table *table, const struct error *reading,
                              struct error *err)
{
    char *sql = definition(table);
    char *user = odbc_info(table->odbc, SQL_USER_NAME);
    char *why = text_copy(err->text);
    error_set(err, kind_of_fault(err),
              "the table %s can be neither read (%s) nor created (%s). Have an administrator run: "
              "%s; GRANT SELECT, INSERT, DELETE ON %s TO %s;",
              table->name, reading->text, why, sql, table->name, *user ? user : "USER");
    free(why);
    free(user);
    free(sql);
    return false;
}

/* Where creating cannot be undone, preparing it shows whether it is allowed. */
static bool try_creation(struct key_table *table, struct error *err)
{
    struct statement statement = {.sql = definition(table)};
    struct sql_query *query = sql_query_new(table->odbc, &statement, false);
    bool ok = odbc_begin(table->odbc, false, err) &&
              (table->odbc->dialect->undoes_tables ? odbc_run(table->odbc, statement.sql, NULL, err)
                                                   : sql_query_prepare(query, err));
    sql_query_free(query);
    free(statement.sql);
    return roll_back(table, ok, err);
}

/* Another connection may be creating it at the same moment. */
static bool create(struct key_table *table, struct error *err)
{
    if (odbc_begin(table->odbc, false, err) && run(table, definition(table), err) &&
        odbc_commit(table->odbc, err))
        return true;
    roll_back(table, false, err);
    struct error reading = {0};
    bool there = is_readable(table, &reading);
    if (there)
        error_clear(err);
    else if (err->kind == ERROR_FAILED && reading.kind != ERROR_FAILED)
        error_copy(err, &reading);
    error_clear(&reading);
    return there;
}

static bool insert_keys(struct key_table *table, struct sql_query *insert, char *const *keys,
                        size_t count, int64_t now, const bool *there, struct error *err)
{
    struct number_text time = number_text(number_of((uint64_t)now));
    sql_query_restart(insert, NULL);
    for (size_t i = 0; i < count; i++) {
        struct sql_value values[] = {sql_value_of(keys[i]), sql_value_of(table->owner),
                                     sql_value_of(time.digits)};
        if (!there[i] && !sql_query_add(insert, values, err))
            return false;
    }
    return sql_query_flush(insert, err);
}

/* Adds those of `keys` that the table has to `found`. */
static bool select_keys(struct key_table *table, char *const *keys, size_t count,
                        struct texts *found, struct error *err)
{
    sql_query_restart(table->select, found);
    for (size_t i = 0; i < count; i++) {
        struct sql_value key = sql_value_of(keys[i]);
        if (!sql_query_add(table->select, &key, err))
            return false;
    }
    return sql_query_flush(table->select, err);
}

static struct digest random_key(void)
{
    uint64_t chance = world_real.random(&world_real);
    return digest_of(&chance, sizeof chance);
}

static bool remove_key(struct key_table *table, const char *key, struct error *err)
{
    return run(table, text_format("DELETE FROM %s WHERE delivery_key = '%s'", table->name, key),
               err);
}

/* Where it can be avoided, no error is left in the database's log. A missing right to delete shows
 * here, and not only after a lost commit. */
static bool takes_key_once(struct key_table *table, char *key, struct error *err)
{
    struct sql_query *insert = insertion(table, or_nothing(table->odbc->dialect->unless_there));
    struct texts found = {0};
    struct sql_judgement judgement;
    bool there = false;
    bool ok = odbc_begin(table->odbc, false, err) &&
              insert_keys(table, insert, &key, 1, 0, &there, err) && remove_key(table, "none", err);
    if (ok && insert_keys(table, insert, &key, 1, 1, &there, err))
        ok = select_keys(table, &key, 1, &found, err) &&
             (found.count == 1 ||
              error_set(err, ERROR_FAILED,
                        "it needs a primary key on delivery_key, of 64 characters"));
    else if (ok &&
             (ok = sqlstate_judge(err->text, &judgement) && judgement.verdict == SQL_VERDICT_DEAD))
        error_clear(err);
    ok = ok &&
         (!found.count || text_equal(found.items[0], key) ||
          error_set(err, ERROR_FAILED, "its delivery_key does not keep 64 characters as they are"));
    texts_free(&found);
    sql_query_free(insert);
    return roll_back(table, ok, err);
}

static bool prove(struct key_table *table, struct error *err)
{
    struct digest digest = random_key();
    char *key = digest.hex;
    struct texts found = {0};
    char *insert = text_format("INSERT INTO %s", table->name);
    bool ok = engines_check(table->odbc, insert, err) && takes_key_once(table, key, err) &&
              select_keys(table, &key, 1, &found, err);
    if (ok && found.count && remove_key(table, key, err))
        error_set(err, ERROR_FAILED,
                  "a row stays in it after a rollback. eoio needs transactions: see that neither "
                  "the table nor the connection string turns them off");
    ok = roll_back(table, ok && !found.count, err);
    texts_free(&found);
    free(insert);
    return ok || blame_table(table, kind_of_fault(err), err);
}

static void note(struct texts *notes, const char *state, const struct key_table *table)
{
    char *text = text_format("%s %s", state, table->name);
    if (notes)
        texts_add(notes, text);
    free(text);
}

bool key_table_open(struct key_table *table, struct texts *notes, struct error *err)
{
    table->insert = insertion(table, "");
    table->select = query_of(
        table->odbc,
        text_format("SELECT delivery_key FROM %s WHERE delivery_key IN (", table->name), "?", ")");
    struct error reading = {0};
    bool missing = !is_readable(table, &reading);
    bool ok = !missing || reading.kind == ERROR_FAILED || error_copy(err, &reading);
    if (ok && missing && !(notes ? try_creation(table, err) : create(table, err)))
        ok = err->kind == ERROR_FAILED && ask_administrator(table, &reading, err);
    error_clear(&reading);
    ok = ok && ((missing && notes) || prove(table, err));
    if (ok)
        note(notes,
             missing ? "the first delivery will create the table"
                     : "the keys of deliveries go into the table",
             table);
    return ok;
}

void key_table_close(struct key_table *table)
{
    sql_query_free(table->insert);
    sql_query_free(table->select);
    table->insert = table->select = NULL;
}

/* Sets `news` if it has found any that were not known to be there. */
static bool look_up(struct key_table *table, char *const *keys, size_t count, bool *there,
                    bool *news, struct error *err)
{
    struct texts found = {0};
    struct table set = {0};
    bool ok = odbc_begin(table->odbc, false, err) && select_keys(table, keys, count, &found, err);
    for (size_t i = 0; i < found.count; i++)
        table_put(&set, found.items[i], found.items[i]);
    for (size_t i = 0; i < count; i++)
        if (!there[i] && table_get(&set, keys[i]))
            there[i] = *news = true;
    table_free(&set, NULL);
    texts_free(&found);
    return roll_back(table, ok, err);
}

/* A database may show a commit before its disk or its replica has it, as MariaDB does. Its log is
 * written in order, so the answer to a later commit that has written something vouches for both. */
static bool make_lasting(struct key_table *table, int64_t now, struct error *err)
{
    struct digest key = random_key();
    return odbc_begin(table->odbc, false, err) &&
           insert_keys(table, table->insert, &(char *){key.hex}, 1, now, &(bool){false}, err) &&
           remove_key(table, key.hex, err) && odbc_commit(table->odbc, err);
}

/* No error code is trusted to mean "it is there": only the key itself says so. */
bool key_table_claim(struct key_table *table, char *const *keys, size_t count, int64_t now,
                     bool calls, bool *there, struct error *err)
{
    for (;;) {
        if (odbc_begin(table->odbc, calls, err) &&
            insert_keys(table, table->insert, keys, count, now, there, err))
            return true;
        bool news = false;
        if (err->kind != ERROR_FAILED || !odbc_rollback(table->odbc, err) ||
            !look_up(table, keys, count, there, &news, err) || !news ||
            !make_lasting(table, now, err))
            return blame_table(table, ERROR_UNREACHABLE, err);
        error_clear(err);
    }
}

bool key_table_holds(struct key_table *table, char *key, struct error *err)
{
    struct texts found = {0};
    bool ok =
        select_keys(table, &key, 1, &found, err) || blame_table(table, ERROR_UNREACHABLE, err);
    ok =
        ok && (found.count ||
               error_set(err, ERROR_FAILED,
                         "the transaction was rolled back without an error. See that no statement, "
                         "trigger or procedure does that, or removes keys from %s",
                         table->name));
    texts_free(&found);
    return ok;
}

/* Takes over `sql`, whose parameters are the owner and a time. */
static bool run_before(struct key_table *table, char *sql, const char *time, struct texts *results,
                       struct error *err)
{
    struct sql_value values[] = {sql_value_of(table->owner), sql_value_of(time)};
    bool ok = sql_query_once(table->odbc, sql, values, 2, results, err);
    free(sql);
    return ok;
}

/* In slices, so that none takes long, however much has gathered. */
bool key_table_prune(struct key_table *table, int64_t before, struct error *err)
{
    static const char old[] = "WHERE job = ? AND delivered_at <= ?";
    struct number_text last = number_text(number_of((uint64_t)before - 1));
    bool ok = true;
    for (bool more = true; ok && more;) {
        struct texts ends = {0};
        ok = odbc_begin(table->odbc, false, err) &&
             (!table->odbc->dialect->has_limit ||
              run_before(
                  table,
                  text_format(
                      "SELECT delivered_at FROM %s %s ORDER BY delivered_at LIMIT 1 OFFSET %d",
                      table->name, old, PRUNED_AT_ONCE),
                  last.digits, &ends, err));
        more = ends.count;
        /* SQLite cannot wait for a lock in a transaction that has only read so far. */
        ok = roll_back(table, ok, err) && odbc_begin(table->odbc, false, err) &&
             run_before(table, text_format("DELETE FROM %s %s", table->name, old),
                        more ? ends.items[0] : last.digits, NULL, err) &&
             odbc_commit(table->odbc, err);
        texts_free(&ends);
    }
    return ok || roll_back(table, false, err);
}
