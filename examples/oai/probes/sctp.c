/* Carries the gNB's one SCTP association over a Unix socket, since many kernels and containers have no SCTP. */
#include <netinet/in.h>
#include <netinet/sctp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum { ASSOCIATION = 1, STREAMS = 2, NGAP_PROTOCOL = 60 };

int socket(int domain, int type, int protocol) {
  if (protocol == IPPROTO_SCTP) return syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET, 0);
  return syscall(SYS_socket, domain, type, protocol);
}

int setsockopt(int fd, int level, int name, const void* value, socklen_t size) {
  return level == IPPROTO_SCTP ? 0 : syscall(SYS_setsockopt, fd, level, name, value, size);
}

int getsockopt(int fd, int level, int name, void* value, socklen_t* size) {
  if (level != IPPROTO_SCTP) return syscall(SYS_getsockopt, fd, level, name, value, size);
  *(struct sctp_status*)value =
      (struct sctp_status){.sstat_assoc_id = ASSOCIATION, .sstat_instrms = STREAMS, .sstat_outstrms = STREAMS};
  return 0;
}

int sctp_bindx(int fd, struct sockaddr* addresses, int count, int flags) { return 0; }

int sctp_getpaddrs(int fd, sctp_assoc_t id, struct sockaddr** addresses) {
  *addresses = calloc(1, sizeof(struct sockaddr_in));
  (*addresses)->sa_family = AF_INET;
  return 1;
}

/* The header renames sctp_connectx in some versions of the library, and this definition with it. */
int sctp_connectx(int fd, struct sockaddr* addresses, int count, sctp_assoc_t* id) {
  struct sockaddr_un core = {.sun_family = AF_UNIX};
  strncpy(core.sun_path, getenv("RIG_CORE"), sizeof core.sun_path - 1);
  *id = ASSOCIATION;
  return connect(fd, (struct sockaddr*)&core, sizeof core);
}

int sctp_sendmsg(int fd, const void* message, size_t size, struct sockaddr* to, socklen_t to_size, uint32_t protocol,
                 uint32_t flags, uint16_t stream, uint32_t lifetime, uint32_t context) {
  return send(fd, message, size, MSG_NOSIGNAL);
}

/* The core's first message is a greeting, which stands for SCTP's notice that the association is up. */
int sctp_recvmsg(int fd, void* message, size_t size, struct sockaddr* from, socklen_t* from_size,
                 struct sctp_sndrcvinfo* info, int* flags) {
  static bool up;
  const int got = recv(fd, message, size, 0);
  if (got == 0) _exit(1); /* The rig is gone. */
  *info = (struct sctp_sndrcvinfo){.sinfo_assoc_id = ASSOCIATION, .sinfo_ppid = htonl(NGAP_PROTOCOL)};
  *flags = MSG_EOR;
  if (up) return got;
  up = true;
  *flags |= MSG_NOTIFICATION;
  *(struct sctp_assoc_change*)message =
      (struct sctp_assoc_change){.sac_type = SCTP_ASSOC_CHANGE, .sac_state = SCTP_COMM_UP};
  return sizeof(struct sctp_assoc_change);
}
