#ifndef HETRIC_OAI_IDENTITY_H
#define HETRIC_OAI_IDENTITY_H

enum { BUILD_ID_CHARS = 128 };

/* The running program's build ID in hexadecimal, as `readelf --notes` prints it, or "none". */
void running_build_id(char text[BUILD_ID_CHARS + 1]);

#endif
