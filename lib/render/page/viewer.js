"use strict";
// Draws a mesh that can be turned. It rasterises by itself, so the page needs no GPU and no library.

function decode(text, Type) {
  return new Type(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);
}

const LEVEL_COLOURS = [[196, 203, 214], [240, 170, 40], [214, 40, 40]];

/** A mesh in the unit cube, and the camera that all its views share. The cube holds its `others` too. */
class Scene {
  constructor(mesh, others = []) {
    const all = [mesh, ...others];
    this.low = [0, 1, 2].map((k) => Math.min(...all.map((each) => each.low[k])));
    this.size = Math.max(...all.flatMap((each) => each.low.map((x, k) => x + each.size - this.low[k])));
    const inCube = (each) => Float32Array.from(decode(each.positions, Uint16Array),
      (x, i) => (each.low[i % 3] - this.low[i % 3] + (each.size * x) / 65535) / this.size);
    this.positions = inCube(mesh);
    this.faces = decode(mesh.faces, Uint16Array);
    this.levels = decode(mesh.levels, Uint8Array);
    this.centre = [0, 0, 0];
    for (const each of all) inCube(each).forEach((x, i) => (this.centre[i % 3] = Math.max(this.centre[i % 3], x / 2)));
    this.radius = Math.hypot(...this.centre) || 1;
    this.camera = { yaw: 0.35, pitch: 0.3, zoom: 1.2 };
    this.views = [];
    this.layers = [];
    this.turnsWith = [this];
  }

  /** Points of the file's space, in the unit cube. */
  place(text) {
    return decode(text, Float32Array).map((x, i) => (x - this.low[i % 3]) / this.size);
  }

  /** x and y in pixels, and z towards the eye. */
  project(points, width, height) {
    const { yaw, pitch, zoom } = this.camera;
    const [cy, sy, cp, sp] = [Math.cos(yaw), Math.sin(yaw), Math.cos(pitch), Math.sin(pitch)];
    const scale = (zoom * height) / 2 / this.radius;
    const out = new Float32Array(points.length);
    for (let i = 0; i < points.length; i += 3) {
      const x = points[i] - this.centre[0], y = points[i + 1] - this.centre[1], z = points[i + 2] - this.centre[2];
      const depth = cy * z - sy * x;
      out[i] = width / 2 + scale * (cy * x + sy * z);
      out[i + 1] = height / 2 - scale * (cp * y - sp * depth);
      out[i + 2] = scale * (sp * y + cp * depth);
    }
    return out;
  }

  rasterise(width, height) {
    const image = new ImageData(width, height);
    const depths = new Float32Array(width * height).fill(-Infinity);
    const p = this.project(this.positions, width, height);
    for (let f = 0; f < this.faces.length; f += 3) {
      const a = 3 * this.faces[f], b = 3 * this.faces[f + 1], c = 3 * this.faces[f + 2];
      const ex = p[b] - p[a], ey = p[b + 1] - p[a + 1], ez = p[b + 2] - p[a + 2];
      const fx = p[c] - p[a], fy = p[c + 1] - p[a + 1], fz = p[c + 2] - p[a + 2];
      const nx = ey * fz - ez * fy, ny = ez * fx - ex * fz, nz = ex * fy - ey * fx;
      if (nz === 0) continue;
      const facing = (Math.sign(nz) * (-0.3 * nx - 0.45 * ny + 0.84 * nz)) / Math.hypot(nx, ny, nz);
      const light = 0.45 + 0.65 * Math.max(facing, 0);
      const right = Math.min(width - 1, Math.max(p[a], p[b], p[c]));
      const bottom = Math.min(height - 1, Math.max(p[a + 1], p[b + 1], p[c + 1]));
      for (let y = Math.max(0, Math.ceil(Math.min(p[a + 1], p[b + 1], p[c + 1]))); y <= bottom; y++) {
        for (let x = Math.max(0, Math.ceil(Math.min(p[a], p[b], p[c]))); x <= right; x++) {
          const u = ((x - p[a]) * fy - (y - p[a + 1]) * fx) / nz, v = ((y - p[a + 1]) * ex - (x - p[a]) * ey) / nz;
          const z = p[a + 2] + u * ez + v * fz, at = y * width + x;
          if (u < -1e-6 || v < -1e-6 || u + v > 1 + 1e-6 || z <= depths[at]) continue;
          depths[at] = z;
          const nearest = u > v && u > 1 - u - v ? b : v > 1 - u - v ? c : a;
          const colour = LEVEL_COLOURS[this.levels[nearest / 3] ?? 0];
          for (let k = 0; k < 3; k++) image.data[4 * at + k] = light * colour[k];
          image.data[4 * at + 3] = 255;
        }
      }
    }
    return { image, depths, projected: p };
  }

  draw() {
    const { width, height } = this.views[0].canvas;
    const { image, depths, projected } = this.rasterise(width, height);
    for (const { canvas, points, segments } of this.views) {
      const context = canvas.getContext("2d");
      const dot = (p, i, size) => context.fillRect(p[i] - size / 2, p[i + 1] - size / 2, size, size);
      context.putImageData(image, 0, 0);
      // Vertices that differ show through the surface, so that a small place on the far side is not missed.
      for (const level of [0, 1, 2]) {
        const members = [...this.levels.keys()].filter((v) => this.levels[v] === level);
        if (this.faces.length > 0 && (level === 0 || members.length > 2000)) continue;
        context.fillStyle = level === 0 ? "#8892a3" : `rgb(${LEVEL_COLOURS[level]})`;
        for (const v of members) dot(projected, 3 * v, level === 0 || members.length > 2000 ? 2 : 5);
      }
      const still = this.project(points, width, height);
      context.fillStyle = "#1d6fb8";
      for (let i = 0; i < still.length; i += 3) {
        if (still[i + 2] + 6 >= depths[Math.round(still[i + 1]) * width + Math.round(still[i])]) dot(still, i, 2);
      }
      for (const layer of [...this.layers.filter((each) => each.shown), { segments, colour: "#d62828" }]) {
        const ends = this.project(layer.segments, width, height);
        context.strokeStyle = context.fillStyle = layer.colour;
        context.beginPath();
        for (let i = 0; i < ends.length; i += 6) {
          context.moveTo(ends[i], ends[i + 1]);
          context.lineTo(ends[i + 3], ends[i + 4]);
          dot(ends, i, ends.length > 3000 ? 2 : 4);
        }
        context.stroke();
      }
    }
  }

  /** Lines that every view shows, through the surface. */
  addLayer(segments, colour) {
    this.layers.push({ segments: this.place(segments), colour, shown: true });
    return this.layers.at(-1);
  }

  /** Adds a view, and gives its canvas. Turning one view turns them all. */
  addView(picture) {
    const canvas = Object.assign(document.createElement("canvas"), { width: 760, height: 520, tabIndex: 0 });
    this.views.push({ canvas, points: this.place(picture?.points ?? ""), segments: this.place(picture?.segments ?? "") });
    const move = (event, right, down, zoom) => {
      event.preventDefault();
      const camera = { yaw: this.camera.yaw + right, pitch: this.camera.pitch + down, zoom: this.camera.zoom * zoom };
      for (const scene of this.turnsWith) Object.assign(scene, { camera }).draw();
    };
    const arrows = { ArrowLeft: [-0.2, 0], ArrowRight: [0.2, 0], ArrowUp: [0, -0.2], ArrowDown: [0, 0.2] };
    canvas.onpointermove = (event) => event.buttons && move(event, event.movementX / 120, event.movementY / 120, 1);
    canvas.onwheel = (event) => document.activeElement === canvas && move(event, 0, 0, event.deltaY < 0 ? 1.15 : 1 / 1.15);
    canvas.onkeydown = (event) => event.key in arrows && move(event, ...arrows[event.key], 1);
    return canvas;
  }
}
