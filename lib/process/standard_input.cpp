#include "process/standard_input.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"

namespace ordito::process {

StandardInput::StandardInput() {
  struct stat status {};
  int waiting = 0;
  if (fstat(STDIN_FILENO, &status) != 0) return;
  if (S_ISREG(status.st_mode)) {
    file_ = Descriptor(open("/proc/self/fd/0", O_RDONLY | O_CLOEXEC));
    lseek(file_.number(), lseek(STDIN_FILENO, 0, SEEK_CUR), SEEK_SET);
  } else if (S_ISFIFO(status.st_mode) && ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0) {
    // Reading sets an empty file's time of access too.
    file_ = Descriptor(memfd_create("input", MFD_CLOEXEC));
    const std::array<timespec, 2> never{};
    stands_for_pipe_ = futimens(file_.number(), never.data()) == 0;
  }
}

void StandardInput::check() const {
  struct stat status {};
  if (stands_for_pipe_ && fstat(file_.number(), &status) == 0 && status.st_atim.tv_sec != 0)
    fail("the command reads standard input, and a pipe cannot be read again for each run; save it, and give < FILE");
}

}  // namespace ordito::process
