#include "eoio/console/route.h"

#include "eoio/base/memory.h"

const struct route *route_find(const char *path)
{
    static const struct route *const tables[] = {page_routes, status_routes, letter_routes,
                                                 audit_routes, decision_routes};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct route *route = tables[i]; route->path; route++) {
            if (text_equal(path, route->path))
                return route;
        }
    }
    return NULL;
}

bool route_answer(const struct route *route, struct exchange *exchange, struct error *err)
{
    if (route->text)
        return exchange_answer_text(exchange, route->type, text_copy(route->text));
    if (route->need != NEEDS_NOTHING &&
        !exchange_open(exchange, exchange_text(exchange, "job"), err))
        return false;
    if (route->need == NEEDS_STORE && !exchange->store)
        return error_set(err, ERROR_NOT_FOUND, "%s has not run yet", exchange->job->name);
    return route->answer(exchange, err);
}
