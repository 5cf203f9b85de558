#ifndef EOIO_SUPPORT_SFTP_FAULTS_H
#define EOIO_SUPPORT_SFTP_FAULTS_H

/* Faults on the server's side. The rules, one a line:
 *
 *   cut-before KIND N [GLOB]  The connection dies in place of its Nth such request,
 *   cut-after KIND N [GLOB]   or after the request was carried out, and before its reply,
 *   cut-late KIND N [GLOB]    or a moment before the request is carried out after all.
 *   end KIND N [GLOB]         Only that channel ends, in place of its Nth such request.
 *   stall KIND N [GLOB]       The server falls silent.
 *   fail KIND N [GLOB]        It says "failure".
 *   meanwhile KIND N [GLOB]   The script "meanwhile" in the server's folder runs there first.
 *                             These seven strike only once.
 *   hang-up KIND              The connection dies in place of every such request.
 *   taken KIND GLOB           Such a request waits until the receiver has taken its file.
 *   copy STATUS GLOB          Such a rename copies the file, and then fails with this status.
 *   vague                     The server says "failure" for "no such file".
 *   refuse KIND STATUS GLOB   Requests about a matching file name get this SFTP status.
 *   hide EXTENSION            It is neither offered nor served.
 *   handles N [STATUS]        No more files than this can be open.
 *   account N                 The same for all connections together, with "permission denied".
 *   mailbox KIND              A file that is read goes at its open, or its close.
 *   size N                    Every file is said to have this size.
 *   drip MS GLOB              Each read of such a file takes this long, and brings one byte.
 *   past-end STATUS           A read past the end gets this status.
 *   no-times KIND             Answers to readdir, or to stat, have no times,
 *   skew KIND SECONDS         or times that are off by this much; "files" spares folders.
 *   prefixes NAME...          A folder of such a name goes with the last thing in it, as in an
 *                             object store.
 *   hide-dots                 Listings leave dot files out.
 *   slow MS                   Each request but a read or write takes this long.
 *   mounted                   The file system has no id, like an object store that is mounted.
 *   one-channel               A second channel ends the connection.
 *   list NAME                 Each listing also shows a file of this name.
 *
 * KIND is init, open, close, read, write, fsync, stat, opendir, readdir, mkdir, remove or rename.
 */

#include "support/sshd.h"

/* From the next connection on, an OpenSSH server follows these rules and no earlier ones. */
void sftp_faults(const struct sshd *sshd, const char *rules);
/* The same, while another server carries out the requests. */
void sftp_faults_before(const struct sshd *sshd, const struct sshd *behind, const char *rules);

/* From now on, also on standing connections, no file drips. */
void sftp_faults_end_drip(const struct sshd *sshd);

/* Whether a cut or stall has struck since the rules were set. */
bool sftp_faults_struck(const struct sshd *sshd);
/* The KIND of each request since then, one a line; a change of attributes shows as "setstat". */
const char *sftp_faults_requests(const struct sshd *sshd);
size_t sftp_faults_count(const struct sshd *sshd, const char *kind);
/* On how many channels there were such requests. */
size_t sftp_faults_channels(const struct sshd *sshd, const char *kind);

/* From the next connection on, any kind of server fails to write past this size; UINT64_MAX
 * lifts that. */
void sftp_faults_limit_size(const struct sshd *sshd, uint64_t size);

#endif
