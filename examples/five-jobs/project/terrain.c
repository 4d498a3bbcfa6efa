// terrain HEIGHTS OUT: a grid of 4 x 4 heights as a mesh.
#include <stdio.h>

int main(int count, char** arguments) {
  const double scale = 0.5;
  FILE* in = count == 3 ? fopen(arguments[1], "r") : NULL;
  FILE* out = in ? fopen(arguments[2], "w") : NULL;
  if (!out) return 1;
  double height = 0;
  for (int i = 0; fscanf(in, "%lf", &height) == 1; ++i) fprintf(out, "v %d %d %g\n", i % 4, i / 4, scale * height);
  for (int i = 1; i < 12; ++i) {
    if (i % 4 != 0) fprintf(out, "f %d %d %d\nf %d %d %d\n", i, i + 1, i + 5, i, i + 5, i + 4);
  }
  return fclose(out);
}
