difference() {
  minkowski() { cube([30, 20, 6]); sphere(2, $fn = 12); }
  for (x = [5, 15, 25]) translate([x, 10, -5]) cylinder(h = 20, r = 3, $fn = 24);
}
