#include "sim/board.h"

#include "eoio/base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    FAILOVER_LIMIT = 10000,
    /* A process calls the board far more often than a server. */
    CALLS_A_TEMPTATION = 16,
};

struct member {
    struct member *next;
    struct holder holder;
    int64_t renewed;
};

struct board {
    struct machine *machine;
    const char *job;
    struct member *members;
    struct member *holder;
    char *fingerprint;
    bool orphaned; /* Its last holder was expelled. */
    long failovers;
};

struct connection {
    struct lease_board calls;
    struct board *board;
};

static struct board *board_of(struct lease_board *connection)
{
    return ((struct connection *)connection)->board;
}

/* Returns whether the call takes effect. `err` says whether its caller hears of it. */
static bool reach(struct board *board, struct error *err)
{
    struct machine *machine = board->machine;
    struct process *process = machine_process(machine);
    if (dice_one_in(&machine->dice, CALLS_A_TEMPTATION))
        machine_tempt(machine);
    machine_pause(machine);
    bool cut = machine->halt || process->cut_until > machine->ticks;
    if (!cut && !dice_one_in(&machine->dice, machine->weather.board_odds))
        return true;
    machine->mishaps += !cut;
    process->well_since = MAX(process->well_since, machine->ticks);
    error_set(err, ERROR_STORE, "the database does not answer");
    return !cut && dice_one_in(&machine->dice, 2);
}

/* A process may freeze while the answer is on its way. */
static bool answer(struct board *board, const struct error *err)
{
    machine_pause(board->machine);
    return !err->kind;
}

static struct member **find(struct board *board, const char *id)
{
    struct member **link = &board->members;
    while (*link && !text_equal((*link)->holder.id, id))
        link = &(*link)->next;
    return link;
}

static enum holder_health health_of(const struct board *board, const struct member *member)
{
    int64_t age = board->machine->ticks - member->renewed;
    return age >= LEASE_TERM ? HOLDER_EXPIRED : age >= LEASE_LATE ? HOLDER_LATE : HOLDER_WELL;
}

static struct holder copy_of(const struct holder *holder, enum holder_health health)
{
    return (struct holder){
        .id = text_copy(holder->id),
        .host = text_copy(holder->host),
        .pid = holder->pid,
        .machine = text_copy(holder->machine),
        .command = text_copy(holder->command),
        .jobs = text_copy(holder->jobs),
        .health = health,
    };
}

static bool join(struct lease_board *connection, const struct holder *self, struct error *err)
{
    struct board *board = board_of(connection);
    if (reach(board, err)) {
        struct member **link = find(board, self->id);
        if (!*link)
            *link = memory_new(1, sizeof **link);
        holder_free(&(*link)->holder);
        (*link)->holder = copy_of(self, HOLDER_WELL);
        (*link)->renewed = board->machine->ticks;
    }
    return answer(board, err);
}

static bool renew(struct lease_board *connection, const char *id, const char *lines, bool *there,
                  struct error *err)
{
    struct board *board = board_of(connection);
    struct member *member = reach(board, err) ? *find(board, id) : NULL;
    if (member)
        member->renewed = board->machine->ticks;
    if (member && lines)
        text_replace(&member->holder.jobs, lines);
    *there = member;
    return answer(board, err);
}

static void check_failover(struct board *board)
{
    struct machine *machine = board->machine;
    int64_t since = machine_process(machine)->well_since;
    if (board->holder && machine->ticks - MAX(since, board->holder->renewed) > FAILOVER_LIMIT)
        machine_fail(machine, "progress: a silent holder has kept the job for 10 s");
}

static bool read_all(struct lease_board *connection, int64_t known, struct board_view *view,
                     struct error *err)
{
    (void)known;
    struct board *board = board_of(connection);
    if (!reach(board, err) || err->kind)
        return false;
    check_failover(board);
    for (const struct member *member = board->members; member; member = member->next) {
        view->holders = memory_grow(view->holders, view->holder_count, sizeof *view->holders);
        view->holders[view->holder_count++] = copy_of(&member->holder, health_of(board, member));
    }
    view->jobs = memory_new(view->job_count = 1, sizeof *view->jobs);
    *view->jobs = (struct leased_job){text_copy(board->job),
                                      text_copy(board->holder ? board->holder->holder.id : NULL),
                                      text_copy(board->fingerprint)};
    return answer(board, err);
}

static void remove_member(struct board *board, struct member **link)
{
    struct member *member = *link;
    *link = member->next;
    if (board->holder == member)
        board->holder = NULL;
    holder_free(&member->holder);
    free(member);
}

static bool expel(struct lease_board *connection, const char *id, bool expired, struct error *err)
{
    struct board *board = board_of(connection);
    struct member **link = reach(board, err) ? find(board, id) : NULL;
    if (link && *link && (!expired || health_of(board, *link) == HOLDER_EXPIRED)) {
        machine_note(board->machine, "  board: %s %s", (*link)->holder.host,
                     expired ? "is expelled" : "leaves");
        board->orphaned |= expired && board->holder == *link;
        remove_member(board, link);
    }
    return answer(board, err);
}

static bool take(struct lease_board *connection, const char *id, const char *lines,
                 struct error *err)
{
    struct board *board = board_of(connection);
    struct member *member = reach(board, err) ? *find(board, id) : NULL;
    if (member && !board->holder) {
        const char *fingerprint = strchr(lines, ' ') + 1;
        machine_note(board->machine, "  board: %s takes the job", member->holder.host);
        board->holder = member;
        free(board->fingerprint);
        board->fingerprint = text_slice(fingerprint, strcspn(fingerprint, "\n"));
        board->failovers += board->orphaned;
        board->orphaned = false;
    }
    return answer(board, err);
}

static bool holds(const struct board *board, const char *id)
{
    return board->holder && text_equal(board->holder->holder.id, id);
}

static bool give_up(struct lease_board *connection, const char *id, const char *lines,
                    struct error *err)
{
    (void)lines;
    struct board *board = board_of(connection);
    if (reach(board, err) && holds(board, id)) {
        machine_note(board->machine, "  board: %s gives the job up", board->holder->holder.host);
        board->holder = NULL;
    }
    return answer(board, err);
}

static bool confirm(struct lease_board *connection, struct store *store, const char *job,
                    const char *id)
{
    (void)store, (void)job;
    return holds(board_of(connection), id);
}

static void hang_up(struct lease_board *connection)
{
    free(connection);
}

struct lease_board *board_connect(struct board *board)
{
    static const struct lease_board_calls calls = {
        .join = join,
        .renew = renew,
        .read = read_all,
        .expel = expel,
        .take = take,
        .give_up = give_up,
        .confirm = confirm,
        .free = hang_up,
    };
    struct connection *connection = memory_new(1, sizeof *connection);
    *connection = (struct connection){{&calls}, board};
    return &connection->calls;
}

bool board_is_held(const struct board *board)
{
    return board->holder;
}

long board_failovers(const struct board *board)
{
    return board->failovers;
}

struct board *board_new(struct machine *machine, const char *job)
{
    struct board *board = memory_new(1, sizeof *board);
    *board = (struct board){.machine = machine, .job = job};
    return board;
}

void board_free(struct board *board)
{
    while (board->members)
        remove_member(board, &board->members);
    free(board->fingerprint);
    free(board);
}
