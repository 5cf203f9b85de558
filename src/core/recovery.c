#include "eoio/core/recovery.h"

static enum conclusion by_final(const struct evidence *evidence, enum conclusion otherwise)
{
    if (!evidence->final_checked)
        return CONCLUDE_CHECK_FINAL;
    if (evidence->final_unread)
        return CONCLUDE_IN_DOUBT;
    return evidence->final_matches ? CONCLUDE_PROVEN : otherwise;
}

enum conclusion recovery_conclude(const struct evidence *evidence)
{
    /* A file is renamed only after the one before it was, so this one's turn never came. If it is
     * gone all the same, somebody else is at work in the folder. */
    if (evidence->earlier_waits)
        return evidence->first_name || evidence->second_name ? CONCLUDE_NOT_DELIVERED
                                                             : CONCLUDE_IN_DOUBT;
    if (evidence->first_name || evidence->second_name) {
        /* While it keeps its first name, the old request may yet publish it. */
        enum conclusion left = evidence->first_name ? CONCLUDE_IN_DOUBT : CONCLUDE_NOT_DELIVERED;
        return evidence->atomic_rename ? left : by_final(evidence, left);
    }
    return evidence->witness ? CONCLUDE_INFERRED : by_final(evidence, CONCLUDE_IN_DOUBT);
}
