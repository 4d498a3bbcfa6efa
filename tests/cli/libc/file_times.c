// Prints the age of the file "old" as each call tells it. Then makes files of two days' age with each call that can.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>
#include <utime.h>

#define AGE(seconds, ...) (__VA_ARGS__, printf("%ld %s\n", (long)(time(NULL) - (seconds)), #__VA_ARGS__))
#define SET(name, ...) (file = creat(path = "by-" #name, 0600), name(__VA_ARGS__), AGE(s.st_mtime, stat(path, &s)))

int main(void) {
  struct stat s;
  struct stat64 wide;
  struct statx x;
  const char* path = "old";
  int file = open(path, O_RDONLY);
  AGE(s.st_mtime, stat(path, &s));
  AGE(s.st_mtime, lstat(path, &s));
  AGE(s.st_mtime, fstat(file, &s));
  AGE(s.st_atime, fstatat(AT_FDCWD, path, &s, 0));
  AGE(wide.st_mtime, stat64(path, &wide));
  AGE(x.stx_mtime.tv_sec, statx(AT_FDCWD, path, 0, STATX_MTIME, &x));
  AGE(x.stx_mtime.tv_sec, syscall(SYS_statx, AT_FDCWD, path, 0, STATX_MTIME, &x));
  int (*old_stat)(int, const char*, struct stat*) = dlsym(RTLD_DEFAULT, "__xstat");
  if (old_stat != NULL) AGE(s.st_mtime, old_stat(1, path, &s));

  const time_t then = time(NULL) - 2 * 86400;
  const struct timespec fine[] = {{0, UTIME_OMIT}, {then, 0}};
  const struct timeval coarse[] = {{then, 0}, {then, 0}};
  const struct utimbuf whole = {then, then};
  SET(utimensat, AT_FDCWD, path, fine, 0);
  SET(futimens, file, fine);
  SET(utimes, path, coarse);
  SET(lutimes, path, coarse);
  SET(futimes, file, coarse);
  SET(utime, path, &whole);
}
