/* The handlers of the FUSE requests that change something. */
#pragma once

#include "fs/libfuse.h"

void on_create(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
               struct fuse_file_info *info);
void on_mknod(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode, dev_t device);
void on_write(fuse_req_t req, fuse_ino_t id, const char *bytes, size_t len, off_t offset,
              struct fuse_file_info *info);
void on_flush(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *info);
void on_fsync(fuse_req_t req, fuse_ino_t id, int only_data, struct fuse_file_info *info);
void on_setattr(fuse_req_t req, fuse_ino_t id, struct stat *status, int fields,
                struct fuse_file_info *info);
void on_unlink(fuse_req_t req, fuse_ino_t parent, const char *name);
void on_rename(fuse_req_t req, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
               const char *new_name, unsigned flags);
void on_removexattr(fuse_req_t req, fuse_ino_t id, const char *name);
void on_setxattr(fuse_req_t req, fuse_ino_t id, const char *name, const char *value, size_t len,
                 int flags);
void on_mkdir(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode);
void on_rmdir(fuse_req_t req, fuse_ino_t parent, const char *name);
void on_symlink(fuse_req_t req, const char *target, fuse_ino_t parent, const char *name);
void on_link(fuse_req_t req, fuse_ino_t id, fuse_ino_t parent, const char *name);
