/* A blow at every disk call of what people do beside a run. */

#include "eoio/store/backup.h"
#include "sim/scene.h"

/* The first file is a dead letter that holds the second. */
static struct sim *with_a_letter(void)
{
    struct sim *sim = scene(.files = 2, .receiver = RECEIVER_PLAIN);
    scene_stage(sim, 1)->poison = true;
    scene_stage(sim, 2);
    sim_run(sim, SECOND);
    assert_string_equal(scene_letters(sim), "a_1.xml:rejected");
    return sim;
}

static void aim(struct sim *sim, size_t call, enum halt halt)
{
    sim->machine.weather = (struct weather){
        .at = sim->machine.calls.size + call, .mishap = MISHAP_REFUSED, .halt = halt};
}

static void replacing_a_letter_happens_wholly_or_not_at_all(void **state)
{
    (void)state;
    int outcomes[2] = {0};
    for (size_t call = 1, struck = 1; struck; call += 3) {
        struct sim *sim = with_a_letter();
        struct desk desk = sim_desk(sim);
        struct document *correction = scene_write(sim, "a_1.xml", 0);
        struct source source = source_of_buffer(&correction->bytes);
        struct error err = {0};
        int64_t id = scene_letter_id(sim, sim->documents[0]);
        sim->documents[0]->waived = true;
        aim(sim, call, HALT_POWER);
        correction->owed = letters_replace(&desk, id, &source, &id, &err);
        error_clear(&err);
        struck = (size_t)sim->machine.mishaps;
        sim->machine.weather = (struct weather){0};
        scene_run(sim);
        scene_run(sim);
        bool replaced = correction->logged.delivered;
        assert_string_equal(scene_arrivals(sim), replaced ? "a_1.xml a_2.xml" : "");
        outcomes[replaced]++;
        scene_close(sim);
    }
    assert_true(outcomes[0] > 5 && outcomes[1] > 1);
}

static void assert_whole(struct sim *sim, struct store *copy)
{
    struct error err = {0};
    struct buffer bytes = {0};
    struct sink sink = sink_to_buffer(&bytes);
    int64_t id = scene_letter_id(sim, sim->documents[0]);
    assert_ok(letters_export(&sim->job, copy, id, &sink, &err), &err);
    assert_string_equal(keep(buffer_take(&bytes)), sim->documents[0]->bytes.data);
}

static void backup_that_fails_is_whole_or_no_store(void **state)
{
    (void)state;
    int failures = 0;
    struct sim *sim = with_a_letter();
    for (size_t call = 1; sim->machine.mishaps == (long)call - 1; call++) {
        const char *folder = scratch();
        struct error err = {0};
        aim(sim, call, HALT_NONE);
        bool written = backup_write(sim_console(sim), folder, &err);
        sim->machine.weather = (struct weather){0};
        assert_int_equal(err.kind, written ? ERROR_NONE : ERROR_STORE);
        failures += !written;
        struct store *copy = store_open(location_of(folder), sim->job.name, &err);
        assert_ok(copy || !written, &err);
        if (copy)
            assert_whole(sim, copy);
        store_close(copy);
        disk_forget(sim->disk, folder);
        error_clear(&err);
    }
    assert_true(failures > 20);
    scene_close(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replacing_a_letter_happens_wholly_or_not_at_all),
        cmocka_unit_test(backup_that_fails_is_whole_or_no_store),
    };
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
