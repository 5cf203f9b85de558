/* An error's text on the first line, and a rules file after it. */

#include "fuzz/fuzz.h"

#include "eoio/core/classifier.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *rules = NULL;
    char *text = halves(data, size, '\n', &rules);
    struct error err = {0};
    struct classifier *classifier = classifier_new(rules, "rules", size % 2, &err);
    require(classifier || err.kind == ERROR_USAGE);
    for (unsigned source = FAILURE_TEXT; classifier && source <= FAILURE_COMMAND; source++) {
        struct failure failure = {
            source, (int)(size * 37 % 600), {ERROR_FAILED, text}, .unknown = size % 3 == 0};
        struct judgement judgement = classifier_judge(classifier, &failure);
        require(judgement.rule && (judgement.unknown || !failure.unknown));
    }
    if (classifier)
        classifier_free(classifier);
    error_clear(&err);
    free(text);
    return 0;
}
