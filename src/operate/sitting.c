#include "eoio/operate/sitting.h"

#include "eoio/flow/config.h"

void sitting_begin(struct sitting *sitting, const struct desk *desk)
{
    *sitting = (struct sitting){
        .ledger = {.job = desk->job,
                   .rules = &sitting->rules,
                   .store = desk->store,
                   .world = desk->world,
                   .log = desk->log},
        .decider = &desk->decider,
    };
    ledger_begin(&sitting->ledger);
    if (!config_rules(desk->store, &sitting->rules)) {
        /* With nothing in force, there is no change to refuse. */
        struct error none = {0};
        config_adopt(&sitting->ledger, &none);
        error_clear(&none);
        sitting->rules = desk->job->order;
    }
}

bool sitting_end(struct sitting *sitting, bool ok, struct error *err)
{
    return ok ? ledger_end(&sitting->ledger, err) : ledger_abandon(&sitting->ledger, err);
}
