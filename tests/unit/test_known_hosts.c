#include "eoio/base/base64.h"
#include "eoio/base/memory.h"
#include "eoio/sftp/known_hosts.h"
#include "support/testing.h"

#include <stdlib.h>
#include <string.h>

#define OURS "AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB"
#define OTHER "AAAAC3NzaC1lZDI1NTE5AAAAIAICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgIC"
#define TYPE " ssh-ed25519 "

static enum host_key_standing standing(const char *file, const char *host, int port)
{
    struct known_hosts known = {.name = known_hosts_name(host, port)};
    known_hosts_parse(&known, file, strlen(file));
    struct buffer blob = {0};
    assert_true(base64_decode(OURS, strlen(OURS), &blob));
    struct host_key key = {0};
    known_hosts_judge(&known, blob.data, blob.size, &key);
    enum host_key_standing result = key.standing;
    host_key_free(&key);
    buffer_free(&blob);
    known_hosts_free(&known);
    return result;
}

static void each_kind_of_line_means_what_it_does_to_openssh(void **state)
{
    (void)state;
    static const struct {
        const char *file;
        int port;
        enum host_key_standing standing;
    } cases[] = {
        {"", 22, HOST_KEY_UNKNOWN},
        {"erp" TYPE OURS, 22, HOST_KEY_KNOWN},
        {"a,ERP,b" TYPE OURS " a comment", 0, HOST_KEY_KNOWN},
        {"\xef\xbb\xbf"
         "erp\tssh-ed25519  " OURS "\r\n\r\n",
         22, HOST_KEY_KNOWN},
        {"[erp]:2222" TYPE OURS, 2222, HOST_KEY_KNOWN},
        {"[erp]:2222" TYPE OURS, 22, HOST_KEY_UNKNOWN},
        {"erp" TYPE OURS, 2222, HOST_KEY_UNKNOWN},
        {"erp" TYPE OTHER, 2222, HOST_KEY_UNKNOWN},
        {"e?*" TYPE OURS, 22, HOST_KEY_KNOWN},
        {"*,!erp" TYPE OURS, 22, HOST_KEY_UNKNOWN},
        {"[e]rp" TYPE OURS, 22, HOST_KEY_UNKNOWN},
        {"erp2" TYPE OURS "\n#erp" TYPE OURS, 22, HOST_KEY_UNKNOWN},
        {"erp" TYPE OTHER, 22, HOST_KEY_CHANGED},
        {"erp" TYPE OTHER "\nerp" TYPE OURS, 22, HOST_KEY_KNOWN},
        {"erp\n|1|\n|1|!|!" TYPE OURS "\nerp" TYPE "!!\nerp" TYPE OURS, 22, HOST_KEY_KNOWN},
        {"erp ssh-rsa " OURS, 22, HOST_KEY_UNKNOWN},
        {"erp" TYPE OURS "\n@revoked *" TYPE OURS, 22, HOST_KEY_REVOKED},
        {"erp" TYPE OURS "\n@revoked erp" TYPE OTHER, 22, HOST_KEY_KNOWN},
        {"@cert-authority erp" TYPE OURS, 22, HOST_KEY_UNKNOWN},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (standing(cases[i].file, "Erp", cases[i].port) != cases[i].standing)
            fail_msg("wrong for port %d and: %s", cases[i].port, cases[i].file);
}

static void hashed_names_match(void **state)
{
    (void)state;
    const char *folder = scratch();
    const char *path = put_file(folder, "file", "[erp]:2222" TYPE OURS "\nerp" TYPE OTHER "\n");
    assert_exit(command("ssh-keygen", "-H", "-f", path), 0);
    const char *hashed = get_file(folder, "file");
    assert_lacks(hashed, "[erp]");
    assert_int_equal(standing(hashed, "erp", 2222), HOST_KEY_KNOWN);
    assert_int_equal(standing(hashed, "erp", 22), HOST_KEY_CHANGED);
    assert_int_equal(standing(hashed, "crm", 2222), HOST_KEY_UNKNOWN);
}

static void random_patterns_match_as_in_ssh_keygen(void **state)
{
    (void)state;
    static const char *const parts[] = {"a", "B", ".", "*", "?", ",", ",!", "[", "]:2", "[a.b]:2"};
    uint64_t seed = 5;
    const char *lines[400];
    struct buffer file = {0};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        const char *names = "";
        for (uint64_t left = 1 + random_below(&seed, 4); left > 0; left--)
            names = format("%s%s", names, parts[random_below(&seed, COUNT_OF(parts))]);
        lines[i] = format("%s" TYPE OURS " line-%zu\n", names, i);
        buffer_text(&file, lines[i]);
    }
    const char *path = put_file(scratch(), "file", keep(buffer_take(&file)));
    for (int port = 0; port <= 2; port += 2) {
        const char *name = keep(known_hosts_name("a.b", port));
        const char *found = assert_exit(command("ssh-keygen", "-F", name, "-f", path), 0).out;
        for (size_t i = 0; i < COUNT_OF(lines); i++)
            if ((standing(lines[i], "a.b", port) == HOST_KEY_KNOWN) != !!strstr(found, lines[i]))
                fail_msg("ssh-keygen disagrees about %s and %s", name, lines[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_line_means_what_it_does_to_openssh),
        cmocka_unit_test(hashed_names_match),
        cmocka_unit_test(random_patterns_match_as_in_ssh_keygen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
