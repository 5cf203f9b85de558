#include "eoio/flow/findings.h"

#include <stdlib.h>
#include <string.h>

void findings_add(struct survey *survey, struct finding finding, bool patient)
{
    finding.overdue = finding.standing == STANDING_WAITS && !patient &&
                      survey->now - finding.since >= survey->job->alert.waiting;
    if (finding.overdue)
        finding.standing = STANDING_NEEDS_PERSON;
    if (finding.standing > survey->standing)
        survey->standing = finding.standing;
    if (survey->visit)
        survey->visit(survey->context, &finding);
    free((char *)finding.key);
    free((char *)finding.message);
    free((char *)finding.advice);
}

char *findings_since(const struct survey *survey, int64_t time)
{
    const size_t date = sizeof "2026-12-31" - 1;
    char *then = text_time(time);
    char *now = text_time(survey->now);
    bool today = strncmp(then, now, date) == 0;
    char *text = text_format("%.*s%s%.5s UTC", today ? 0 : (int)date, then, today ? "" : " ",
                             then + date + 1);
    free(now);
    free(then);
    return text;
}

const char *findings_files(int64_t count)
{
    return count == 1 ? "file" : "files";
}
