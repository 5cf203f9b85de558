#include "eoio/sftp/openssh_control.h"

#include "eoio/base/world.h"
#include "eoio/sftp/openssh.h"
#include "eoio/sftp/packet.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    HELLO = 1,
    VERSION = 4,
    NEW_SESSION = 0x10000002,
    PLACES = 64, /* For as many logins at once of one user. */
};

/* Returns a socket on which `use`, which is bind() or connect(), has succeeded, or -1. */
static int socket_at(const char *path, int (*use)(int, const struct sockaddr *, socklen_t))
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return -1;
    memcpy(address.sun_path, path, strlen(path));
    int made = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (made < 0 || use(made, (const struct sockaddr *)&address, sizeof address) == 0)
        return made;
    close(made);
    return -1;
}

static int bind_to(int socket, const struct sockaddr *address, socklen_t size)
{
    return bind(socket, address, size);
}

static int connect_to(int socket, const struct sockaddr *address, socklen_t size)
{
    return connect(socket, address, size);
}

/* ssh binds a longer name and links that, and gives up the whole login if either fails. */
static bool can_listen(const char *path)
{
    char *longer = text_format("%s.0123456789abcdef", path);
    int trial = socket_at(longer, bind_to);
    bool can = trial >= 0 && link(longer, path) == 0;
    if (trial >= 0)
        close(trial);
    unlink(longer);
    unlink(path);
    free(longer);
    return can;
}

/* Returns a descriptor that locks it, or -1 unless it is a private folder that no login is using.
 */
static int lock_folder(const char *path)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat held;
    struct stat named;
    if (folder < 0 ||
        (fstat(folder, &held) == 0 && held.st_uid == geteuid() &&
         !(held.st_mode & (S_IRWXG | S_IRWXO)) && flock(folder, LOCK_EX | LOCK_NB) == 0 &&
         lstat(path, &named) == 0 && named.st_ino == held.st_ino))
        return folder;
    close(folder);
    return -1;
}

/* Closes `lock`. */
static void remove_folder(const char *path, int lock)
{
    DIR *folder = fdopendir(lock);
    for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));)
        unlinkat(lock, entry->d_name, 0);
    rmdir(path);
    if (folder)
        closedir(folder);
    else
        close(lock);
}

/* The folders have few possible names, so those that killed logins have left are found again. */
static void take_folder(struct openssh_control *control)
{
    const char *temporary = getenv("TMPDIR");
    for (int i = 0; i < PLACES; i++) {
        char *path = text_format("%s/eoio-ssh-%u-%d",
                                 temporary && *temporary == '/' ? temporary : "/tmp", geteuid(), i);
        if (!control->folder)
            mkdir(path, S_IRWXU);
        int lock = lock_folder(path);
        if (lock >= 0 && control->folder) {
            remove_folder(path, lock);
        } else if (lock >= 0) {
            control->folder = text_copy(path);
            control->lock = lock;
        }
        free(path);
    }
}

static void give_up_folder(struct openssh_control *control)
{
    if (control->folder)
        remove_folder(control->folder, control->lock);
    text_replace(&control->folder, NULL);
    text_replace(&control->path, NULL);
}

void openssh_control_prepare(struct openssh_control *control, struct texts *options)
{
    *control = (struct openssh_control){.socket = -1};
    take_folder(control);
    if (!control->folder)
        return;
    /* An ssh that a killed login has left may yet put its own socket there. */
    control->path =
        text_format("%s/%08" PRIx64, control->folder, world_real.random(&world_real) >> 32);
    struct error ignored = {0};
    if (can_listen(control->path) &&
        openssh_add_paths(options, "ControlPath", &(struct texts){&control->path, 1}, &ignored)) {
        texts_add(options, "-oControlMaster=yes");
        texts_add(options, "-oControlPersist=no");
    }
    error_clear(&ignored);
}

void openssh_control_take(struct openssh_control *control)
{
    if (control->path)
        control->socket = open(control->path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    give_up_folder(control);
}

void openssh_control_end(struct openssh_control *control)
{
    give_up_folder(control);
    if (control->socket >= 0)
        close(control->socket);
}

/* ssh reads each flag as four bytes, whatever its protocol's text says. */
static bool send_request(int lease)
{
    struct buffer hello = {0};
    packet_put_number(&hello, HELLO, 4);
    packet_put_number(&hello, VERSION, 4);

    struct buffer request = {0};
    packet_put_number(&request, NEW_SESSION, 4);
    packet_put_number(&request, 0, 4);
    packet_put_string(&request, packet_text(""));
    for (int unwanted = 0; unwanted < 3; unwanted++) /* A terminal, X11 and the agent. */
        packet_put_number(&request, 0, 4);
    packet_put_number(&request, 1, 4);          /* A subsystem, ... */
    packet_put_number(&request, UINT32_MAX, 4); /* ... without an escape character. */
    packet_put_string(&request, packet_text(""));
    packet_put_string(&request, packet_text("sftp"));

    struct buffer both = {0};
    packet_put_string(&both, (struct bytes){hello.data, hello.size});
    packet_put_string(&both, (struct bytes){request.data, request.size});
    bool ok = send(lease, both.data, both.size, MSG_NOSIGNAL) == (ssize_t)both.size;
    buffer_free(&both);
    buffer_free(&request);
    buffer_free(&hello);
    return ok;
}

static bool send_descriptor(int lease, int descriptor)
{
    _Alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof descriptor)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(char[]){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = room,
                             .msg_controllen = sizeof room};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(sizeof descriptor);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
    return sendmsg(lease, &message, MSG_NOSIGNAL) == 1;
}

bool openssh_channel_open(const struct openssh_control *control, struct openssh_channel *channel)
{
    int ends[2];
    if (control->socket < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    char *path = openssh_path(control->socket);
    *channel = (struct openssh_channel){ends[0], socket_at(path, connect_to)};
    free(path);
    int errors = open("/dev/null", O_WRONLY | O_CLOEXEC);
    bool ok = channel->lease >= 0 && errors >= 0 && send_request(channel->lease) &&
              send_descriptor(channel->lease, ends[1]) &&
              send_descriptor(channel->lease, ends[1]) && send_descriptor(channel->lease, errors);
    if (errors >= 0)
        close(errors);
    close(ends[1]);
    if (!ok)
        openssh_channel_close(channel);
    return ok;
}

void openssh_channel_close(const struct openssh_channel *channel)
{
    close(channel->stream);
    if (channel->lease >= 0)
        close(channel->lease);
}
