// Speaks the line protocol: reads {"x": [rate, dt]}, answers {"y": [lowest], "steps": n}.
const lines = require("node:readline").createInterface({ input: process.stdin });

// JSON.stringify would write null for NaN and the infinities.
const number = (value) => (Number.isFinite(value) ? value : String(value));

lines.on("line", (line) => {
  const [rate, dt] = JSON.parse(line).x;
  const steps = Math.floor(3600 / dt);
  let excess = 580;
  let lowest = 600;
  for (let step = 0; step < steps; step++) {
    excess *= 1 - rate * dt;
    lowest = Math.min(lowest, 20 + excess);
  }
  console.log(JSON.stringify({ y: [number(lowest)], steps }));
});
