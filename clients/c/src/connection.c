#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "connection.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static void add_default(connection* c, uid_t user) {
  place* p = &c->places[c->place_count++];
  *p = (place){.address.sun_family = AF_UNIX, .user = user};
  snprintf(p->address.sun_path, sizeof p->address.sun_path, "/tmp/hetric-%u/50051.sock", (unsigned)user);
}

bool hetric_connection_aim(connection* c, const char* path) {
  c->fd = -1;
  if (!path || !*path) path = getenv("HETRIC_SOCKET");
  if (path && *path) {
    place* p = &c->places[c->place_count++];
    *p = (place){.address.sun_family = AF_UNIX, .user = (uid_t)-1};
    return (size_t)snprintf(p->address.sun_path, sizeof p->address.sun_path, "%s", path) < sizeof p->address.sun_path;
  }
  add_default(c, geteuid());
  const char* caller = geteuid() == 0 ? getenv("SUDO_UID") : NULL;
  uid_t user = caller ? (uid_t)strtoul(caller, NULL, 10) : 0;
  if (user) add_default(c, user);
  return true;
}

static int open_at(connection* c, const place* p) {
  c->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (c->fd < 0 || connect(c->fd, (const struct sockaddr*)&p->address, sizeof p->address)) return errno;
  struct ucred peer;
  socklen_t size = sizeof peer;
  if (getsockopt(c->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size)) return errno;
  /* Anyone may make a folder in /tmp, and whoever answers steers the radio. */
  return p->user == (uid_t)-1 || p->user == peer.uid ? 0 : EPERM;
}

int hetric_connection_open(connection* c) {
  int error = 0;
  for (int i = 0; i < c->place_count && (error = open_at(c, &c->places[i])); i++) hetric_connection_close(c);
  return error;
}

void hetric_connection_close(connection* c) {
  if (c->fd >= 0) close(c->fd);
  c->fd = -1;
  c->unsent_size = c->in_size = 0;
}

static bool would_block(void) { return errno == EAGAIN || errno == EINTR || errno == ENOBUFS || errno == ENOMEM; }

static void flush(connection* c) {
  ssize_t sent = send(c->fd, c->unsent, c->unsent_size, MSG_NOSIGNAL);
  if (sent >= 0) {
    c->unsent += sent;
    c->unsent_size -= (size_t)sent;
  } else if (!would_block()) {
    /* What the server said before it hung up can still be read, and then the end. */
    shutdown(c->fd, SHUT_RDWR);
    c->unsent_size = 0;
  }
}

void hetric_connection_send(connection* c, const uint8_t* frame, size_t size) {
  c->unsent = frame;
  c->unsent_size = size;
  flush(c);
}

static arrival look(const connection* c, frame_head* head) {
  if (c->in_size < sizeof *head) return NO_FRAME;
  memcpy(head, c->in, sizeof *head);
  /* An error has the same form in every version, so that a server can say which one it speaks. */
  bool readable = head->version == WIRE_VERSION || head->kind == WIRE_ERROR;
  if (!readable || head->size > c->in_capacity - sizeof *head) return GARBLED;
  return c->in_size - sizeof *head >= head->size ? FRAME : NO_FRAME;
}

arrival hetric_connection_peek(connection* c, frame_head* head) {
  if (c->unsent_size) flush(c);
  arrival found = look(c, head);
  if (found != NO_FRAME) return found;
  ssize_t size = recv(c->fd, c->in + c->in_size, c->in_capacity - c->in_size, 0);
  if (size <= 0) return size < 0 && would_block() ? NO_FRAME : ENDED;
  c->in_size += (size_t)size;
  return look(c, head);
}

void hetric_connection_drop(connection* c, const frame_head* head) {
  size_t size = sizeof *head + head->size;
  c->in_size -= size;
  memmove(c->in, c->in + size, c->in_size);
}

void hetric_connection_wait(const connection* c, uint64_t wait_us) {
  struct pollfd watched = {.fd = c->fd, .events = c->unsent_size ? POLLIN | POLLOUT : POLLIN};
  struct timespec wait = {.tv_sec = (time_t)(wait_us / 1000000), .tv_nsec = (long)(wait_us % 1000000 * 1000)};
  ppoll(&watched, 1, &wait, NULL);
}
