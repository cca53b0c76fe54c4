/* A socket that carries frames and never blocks. It knows nothing of slots. */
#ifndef HETRIC_CONNECTION_H
#define HETRIC_CONNECTION_H

#include <sys/types.h>
#include <sys/un.h>

#include "wire.h"

#pragma GCC visibility push(hidden)

typedef struct {
  struct sockaddr_un address;
  uid_t user; /* Who must be listening, or (uid_t)-1 for anyone. */
} place;

typedef struct {
  int fd; /* -1 while there is no connection. */
  place places[2];
  int place_count;
  const uint8_t* unsent;
  size_t unsent_size;
  uint8_t* in;
  size_t in_capacity, in_size;
} connection;

typedef enum { NO_FRAME, FRAME, ENDED, GARBLED } arrival;

/* Chooses where to look. False if the path is too long. */
bool hetric_connection_aim(connection* c, const char* path);
/* 0, or an errno value for the last place: EPERM if another user listens there. */
int hetric_connection_open(connection* c);
void hetric_connection_close(connection* c);

/* Sends what fits now. The frame must stay in place until `unsent_size` is 0. A failure shows at the next peek. */
void hetric_connection_send(connection* c, const uint8_t* frame, size_t size);

/* Goes on sending, and looks for a whole frame. Its body stays at `in + sizeof *head` until it is dropped. */
arrival hetric_connection_peek(connection* c, frame_head* head);
void hetric_connection_drop(connection* c, const frame_head* head);

/* Returns when there may be something to do, and within `wait_us`. */
void hetric_connection_wait(const connection* c, uint64_t wait_us);

#pragma GCC visibility pop

#endif
