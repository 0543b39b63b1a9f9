#include "recorder/inject/connection.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ANSWER_TIMEOUT_S = 10 };

static struct channel *refuse(const char *cause) {
    /* A write to a closed pipe would kill the program. */
    struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (poll(&output, 1, 0) == 1 && output.revents == POLLOUT)
        dprintf(STDERR_FILENO, "gtrace: process %d is not recorded: %s\n", getpid(), cause);
    return NULL;
}

static int receive_descriptor(int socket) {
    char byte;
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct iovec data = {&byte, 1};
    struct msghdr message = {.msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    /* A program's timer signal would restart the socket's own timeout for ever. */
    int64_t deadline = read_clock(CLOCK_MONOTONIC) + ANSWER_TIMEOUT_S * SECOND;
    ssize_t received;
    do
        received = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    while (received < 0 && errno == EINTR && read_clock(CLOCK_MONOTONIC) < deadline);
    struct cmsghdr *rights = received == 1 ? CMSG_FIRSTHDR(&message) : NULL;
    int descriptor = -1;
    if (rights && rights->cmsg_type == SCM_RIGHTS)
        memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
    return descriptor;
}

static struct channel *request_channel(int socket, const char *name, pid_t *collector) {
    const struct timeval timeout = {.tv_sec = ANSWER_TIMEOUT_S};
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    struct sockaddr_un address;
    socklen_t length = socket_address(name, &address);
    int failed;
    do
        failed = connect(socket, (struct sockaddr *)&address, length);
    while (failed && errno == EINTR);
    if (failed)
        return refuse("the recording has ended, or is on another host or in another container");

    struct ucred peer;
    length = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0 || peer.uid != geteuid())
        return refuse("the recording belongs to another user");

    *collector = peer.pid;
    int memory = receive_descriptor(socket);
    if (memory < 0)
        return refuse("gtrace gave it no shared memory");
    struct channel *channel =
        mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    close(memory);
    if (channel == MAP_FAILED)
        return refuse("its shared memory could not be mapped");
    if (channel->version != PROTOCOL_VERSION) {
        munmap(channel, sizeof *channel);
        return refuse("the gtrace command and its library are of different versions");
    }
    madvise(channel, sizeof *channel, MADV_DONTDUMP);
    channel->rank = rank_from_environment();
    channel->attached = 1;
    return channel;
}

struct channel *connect_to_collector(pid_t *collector) {
    const char *name = getenv(SOCKET_VARIABLE);
    if (!name)
        return refuse(SOCKET_VARIABLE " was removed from its environment");
    int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return refuse("it could not open a socket");
    struct channel *channel = request_channel(descriptor, name, collector);
    close(descriptor);
    return channel;
}
