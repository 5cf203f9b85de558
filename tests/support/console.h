#ifndef EOIO_SUPPORT_CONSOLE_H
#define EOIO_SUPPORT_CONSOLE_H

/* A job with something to look at, and `eoio serve` on a free loopback port. */

#include "support/testing.h"

/* Its target refuses any payload that holds "BAD". After its first run:
 *
 *     acme    1 is delivered; 2 and 3 are missing; 4, 5 and 7 wait
 *     bolt    1 is a dead letter, with markup in its payload and its error; 2 waits behind it */
struct scene {
    const char *job;
    const char *staging;
    const char *target;
};

#define SCENE_BAD_PAYLOAD "<order>\r\n<img src=x onerror=alert(1)>BAD Müller\r\n</order>\r\n"

struct scene scene_new(const char *name);

/* The job HUB, with an archive. Its main target is a folder, `lake` refuses what holds "BAD", and
 * `bank` is outside its hours. The lane `ghost` is expected and missed. After its first run:
 *
 *     acme    1 and 2 are delivered to main and lake; 3 is missing; 4 waits
 *     bolt    1 is delivered to main, and a dead letter of lake
 *
 * The receiver at lake appends each payload to its file `books`. */
struct hub {
    const char *job;
    const char *staging;
    const char *main;
    const char *lake;
    const char *bank;
};

struct hub hub_new(void);

struct served {
    struct child child;
    const char *url; /* Without the last slash. */
    /* NULL for one that was not announced. */
    const char *operator_token;
    const char *auditor_token;
};

#define serve(...) served_await(eoio_start("serve", "--listen", "127.0.0.1:0", __VA_ARGS__))
struct served served_await(struct child child);
/* Expects a clean end, and no token among the messages. */
struct outcome served_stop(struct served served);

/* Runs a Python script that clicks through the page with tests/support/browser.py. Its arguments
 * are the URL, both tokens, a folder for downloads, and then those given here. */
#define use_console(served, script, ...)                                                           \
    assert_exit(command("env", "PYTHONPATH=tests/support", "/usr/bin/python3", "-B", script,       \
                        (served).url, (served).operator_token, (served).auditor_token, scratch(),  \
                        ##__VA_ARGS__),                                                            \
                0)

#endif
