"""decimate.py IN OUT: libigl's decimator, on a mesh whose edges are often of one length."""

import sys

import igl

vertices, faces = igl.read_triangle_mesh(sys.argv[1])
kept_vertices, kept_faces, *_ = igl.decimate(vertices, faces, len(faces) // 4)
igl.write_triangle_mesh(sys.argv[2], kept_vertices, kept_faces)
