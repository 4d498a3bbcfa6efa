"""Lists the meshes of a folder, in the order that the file system has them."""

import os
import sys

print(*os.listdir(sys.argv[1]), sep="\n")
