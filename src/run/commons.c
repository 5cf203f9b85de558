#include "eoio/run/commons.h"

#include "eoio/base/memory.h"
#include "eoio/pickup/glance.h"
#include "eoio/sftp/pool.h"
#include "eoio/store/lease_tables.h"

#include <stdlib.h>

struct database {
    struct database *next;
    char *url;
    struct secret password;
    struct keeper *keeper;
    size_t jobs;
};

struct commons {
    const char *command;
    const struct log *log;
    struct pool *pools;
    pthread_mutex_t lock; /* Guards the databases. */
    struct database *databases;
};

struct commons *commons_new(const char *command, const struct log *log)
{
    struct commons *commons = memory_new(1, sizeof *commons);
    *commons = (struct commons){command, .log = log};
    pthread_mutex_init(&commons->lock, NULL);
    return commons;
}

void commons_free(struct commons *commons)
{
    pools_free(commons->pools);
    pthread_mutex_destroy(&commons->lock);
    free(commons);
}

/* The login number `index` of the job's SFTP folders, or NULL. Who owns a job owns its views. */
static struct ssh_settings *login_at(struct settings *job, size_t index)
{
    for (struct settings *view = job; view; view = (struct settings *)view->next) {
        struct fs_settings *const folders[] = {&view->staging.folder, &view->target.folder,
                                               &view->ack, &view->dead_copy};
        for (size_t i = 0; i < COUNT_OF(folders); i++)
            if (folders[i]->remote && index-- == 0)
                return &folders[i]->ssh;
    }
    return NULL;
}

void commons_enrol(struct pool **pools, struct settings *job)
{
    struct ssh_settings *login = NULL;
    for (size_t i = 0; (login = login_at(job, i)); i++)
        pool_enrol(pools, login, &world_real);
}

static bool is_reached_by(const struct database *database, struct location location)
{
    return text_equal(database->url, location.state) &&
           text_equal(database->password.file, location.password.file) &&
           text_equal(database->password.env, location.password.env);
}

static struct database **find_database(struct commons *commons, struct location location)
{
    struct database **link = &commons->databases;
    while (*link && !is_reached_by(*link, location))
        link = &(*link)->next;
    return link;
}

static struct database *database_new(const struct commons *commons, struct location location)
{
    struct database *database = memory_new(1, sizeof *database);
    database->url = text_copy(location.state);
    database->password = secret_copy(&location.password);
    database->keeper =
        keeper_new(lease_tables_board((struct location){database->url, database->password}),
                   holder_of_process(commons->command), &world_real, commons->log);
    return database;
}

static int64_t last_glance(const void *job)
{
    return glance_latest(job);
}

struct lease *commons_join(struct commons *commons, struct settings *job, const struct log *log,
                           const atomic_bool *stop)
{
    commons_enrol(&commons->pools, job);
    const struct ssh_settings *login = NULL;
    for (size_t i = 0; (login = login_at(job, i)); i++)
        pool_keep_backoffs(login, settings_local_folder(job));
    if (!location_is_url(job->state))
        return NULL;
    pthread_mutex_lock(&commons->lock);
    struct database **link = find_database(commons, settings_location(job));
    struct database *database = *link =
        *link ? *link : database_new(commons, settings_location(job));
    database->jobs++;
    pthread_mutex_unlock(&commons->lock);
    return keeper_offer(database->keeper, (struct lease_offer){job->name, job->fingerprint.hex, log,
                                                               last_glance, job, stop});
}

void commons_leave(struct commons *commons, struct settings *job, struct lease *lease)
{
    const struct ssh_settings *login = NULL;
    for (size_t i = 0; (login = login_at(job, i)); i++)
        pool_withdraw(login);
    if (!lease)
        return;
    lease_withdraw(lease);
    pthread_mutex_lock(&commons->lock);
    struct database **link = find_database(commons, settings_location(job));
    struct database *database = *link;
    bool last = database && --database->jobs == 0;
    if (last)
        *link = database->next;
    pthread_mutex_unlock(&commons->lock);
    if (!last)
        return;
    keeper_free(database->keeper);
    secret_free(&database->password);
    free(database->url);
    free(database);
}
