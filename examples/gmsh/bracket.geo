SetFactory("OpenCASCADE");
Box(1) = {0, 0, 0, 4, 2, 1};
Cylinder(2) = {1, 1, -1, 0, 0, 3, 0.5};
Cylinder(3) = {3, 1, -1, 0, 0, 3, 0.5};
BooleanDifference{Volume{1}; Delete;}{Volume{2, 3}; Delete;}
Mesh.MeshSizeMax = 0.08;
